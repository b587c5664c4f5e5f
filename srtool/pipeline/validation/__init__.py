"""Scores, intervals and stability, from rows that a fit never saw."""

from srtool.pipeline.validation.curves import class_checks

__all__ = ["class_checks"]
