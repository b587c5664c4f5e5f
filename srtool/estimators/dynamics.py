"""Differential equations from arrays or frames, in the manner of scikit-learn."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from srtool.dynamics.fit import fit_system
from srtool.dynamics.task import prepare_system
from srtool.dynamics.template import Equations
from srtool.errors import SrtoolError, warn
from srtool.frames import as_pandas
from srtool.model.export.system import export_system
from srtool.model.system import System, by_name
from srtool.pipeline.options import Roles, checked_options
from srtool.table.names import distinct_names

if TYPE_CHECKING:
    import sympy


class SymbolicDynamics(BaseEstimator):
    """Find a differential equation for each state, or fit the constants of typed ones.

    Parameters
    ----------
    formula : str, optional
        Equations such as ``"d(S)/d(t) = -b*S*I; d(I)/d(t) = b*S*I - g*I"``. A state that is no
        column is hidden, and a hole such as ``?f(S, I)`` is searched for.
    states : sequence of str, optional
        The columns that are states. The others are driving inputs. By default, all are states.
    start, fix : mapping, optional
        Starting or fixed values of constants. A state's name stands for its value at the start.
    bounds, derive, functions, define, max_terms, effort, time_limit, random_state
        As for `SymbolicRegressor`.

    Attributes
    ----------
    model_ : srtool.System
        The equations, their estimates, the front and the notices.
    equations_ : list of str

    Examples
    --------
    >>> t = np.linspace(0, 4, 40)
    >>> dynamics = SymbolicDynamics().fit(5 * np.exp(-0.5 * t), t)
    >>> dynamics.equations_
    ['d(x0)/d(t) = -0.5*x0']
    >>> dynamics.simulate([2.0], [0, 2]).round(3)
    array([[2.   ],
           [0.736]])
    """

    def __init__(
        self,
        *,
        formula: str | None = None,
        states: Sequence[str] | None = None,
        start: Mapping[str, float] | None = None,
        fix: Mapping[str, float] | None = None,
        bounds: Sequence[str] | None = None,
        derive: Sequence[str] | None = None,
        functions: Sequence[str] | None = None,
        define: Sequence[str] | None = None,
        max_terms: int | None = None,
        effort: str = "normal",
        time_limit: float | None = None,
        random_state: int = 0,
    ) -> None:
        self.formula = formula
        self.states = states
        self.start = start
        self.fix = fix
        self.bounds = bounds
        self.derive = derive
        self.functions = functions
        self.define = define
        self.max_terms = max_terms
        self.effort = effort
        self.time_limit = time_limit
        self.random_state = random_state

    def fit(self, X: Any, t: Any, runs: Any = None) -> Self:
        """Fit to the measurements `X`, with NaN for a gap, at the times `t`.

        An array's columns are named x0, x1 and so on, or as the typed states if they are as many.
        `runs` has a label for each row, where several experiments are pooled.
        """
        given = self.get_params()
        states = given.pop("states")
        options = checked_options(**given)
        frame = self._frame(X, options.formula)
        names = list(frame.columns)
        time = t.name if isinstance(getattr(t, "name", None), str) else "t"
        time, run = distinct_names([*names, time, "run"])[-2:]
        by = None if runs is None else run
        for name, cells in ((time, t), (by, runs)):
            if name is not None:
                if np.shape(cells) not in ((len(frame),), (len(frame), 1)):
                    raise SrtoolError(
                        f"{name} must have one value for each of the {len(frame)} rows"
                    )
                frame[name] = pd.DataFrame(cells).iloc[:, 0].array
        states = [states] if isinstance(states, str) else states
        roles = Roles(states=tuple(states or (() if options.formula else names)), time=time)
        self.model_ = fit_system(prepare_system(frame, roles, checked_options(**given, by=by)))
        self._measured = [name for name in names if name in self.model_.states]
        self.equations_ = self.model_.equations
        warn(self.model_.notices, stacklevel=2)
        return self

    def simulate(self, x0: Any, t: Any, inputs: Any = None) -> np.ndarray:
        """A row for each time in `t`, from the start `x0` at the first. See `System.simulate`.

        The measured states are in the order of the columns of `X`. Any hidden ones follow, unless
        `x0` is an array without them.
        """
        system = self._system
        names = [*self._measured, *system.hidden]
        if (start := by_name(x0)) is None:
            if np.size(x0) not in (len(self._measured), len(names)):
                raise SrtoolError(f"the start needs one value for each of {', '.join(names)}")
            names = names[: np.size(x0)]
            start = dict(zip(names, np.ravel(x0), strict=True))
        return system.simulate(start, t, inputs)[:, [system.states.index(name) for name in names]]

    def sympy(self) -> dict[str, "sympy.Expr"]:
        """Each state's rate, on symbols named as the columns."""
        return self._system.sympy()

    def export(self, format: str, rounded: bool = False) -> str:
        """The equations as `srtool export` writes them: python, sympy or latex."""
        return export_system(self._system, format, rounded)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, for `srtool.load` and the commands."""
        self._system.save(path)

    @property
    def _system(self) -> System:
        check_is_fitted(self)
        return self.model_

    @staticmethod
    def _frame(X: Any, formula: Sequence[str]) -> pd.DataFrame:
        X = as_pandas(X)
        if np.ndim(X) not in (1, 2):
            raise SrtoolError(
                "X must be times by states; stack several runs, and label them in `runs`"
            )
        frame = pd.DataFrame(X).reset_index(drop=True)
        if all(isinstance(name, str) for name in frame.columns):
            return frame
        names = [f"x{index}" for index in range(frame.shape[1])]
        typed = list(Equations.read(formula, ()).sides) if formula else []
        is_typed = len(typed) == len(names) and not set(typed) & set(names)
        return frame.set_axis(typed if is_typed else names, axis="columns")
