"""The one fit: `fit(spec, problem)` finds a model's constants, and all that is known of them."""

from srtool.inference.bounds import Bounds
from srtool.inference.estimation import fit
from srtool.inference.predictors import Linear, Predictor
from srtool.inference.result import Fit
from srtool.inference.searched import settled_fit
from srtool.inference.spec import Prior, Spec

__all__ = ["Bounds", "Fit", "Linear", "Predictor", "Prior", "Spec", "fit", "settled_fit"]
