"""Three or more classes: one score for each, under a softmax.

A search for each class against the rest proposes constituents. `pool` joins them with the plain
inputs, `multinomial` fits all classes on that pool at once, and `run` writes the front. The same
fit finishes a search for two classes.
"""

from srtool.pipeline.classes.given import extended_scores, grouped_scores
from srtool.pipeline.classes.run import brier_skill, find_classes, skill_of, with_weak_inputs

__all__ = [
    "brier_skill",
    "extended_scores",
    "find_classes",
    "grouped_scores",
    "skill_of",
    "with_weak_inputs",
]
