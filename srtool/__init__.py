"""Find a short formula that predicts a table, with a report that explains it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # for editors
    from srtool.errors import SrtoolError, SrtoolWarning
    from srtool.estimators.classifier import SymbolicClassifier
    from srtool.estimators.dynamics import SymbolicDynamics
    from srtool.estimators.forecaster import SymbolicForecaster
    from srtool.estimators.regressor import SymbolicRegressor
    from srtool.estimators.survival import SymbolicSurvival
    from srtool.model.file import load
    from srtool.model.model import Model
    from srtool.model.system import System
    from srtool.table import read_table

# Imported on first use, so that `srtool --help` does not wait for pandas and numba.
_HOMES = {
    "Model": "srtool.model.model",
    "SrtoolError": "srtool.errors",
    "SrtoolWarning": "srtool.errors",
    "SymbolicClassifier": "srtool.estimators.classifier",
    "SymbolicForecaster": "srtool.estimators.forecaster",
    "SymbolicDynamics": "srtool.estimators.dynamics",
    "System": "srtool.model.system",
    "SymbolicRegressor": "srtool.estimators.regressor",
    "SymbolicSurvival": "srtool.estimators.survival",
    "load": "srtool.model.file",
    "read_table": "srtool.table",
}
__all__ = [
    "Model",
    "SrtoolError",
    "SrtoolWarning",
    "SymbolicClassifier",
    "SymbolicDynamics",
    "SymbolicForecaster",
    "SymbolicRegressor",
    "SymbolicSurvival",
    "System",
    "load",
    "read_table",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'srtool' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
