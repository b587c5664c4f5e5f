"""Random constituents for evolution to start from and to mutate by."""

from random import Random

import numpy as np

from srtool.search.space.features import Feature
from srtool.search.space.shapes import Shape, shapes_for
from srtool.search.space.structure import Factor, Term, Terms, sine_at
from srtool.search.space.workspace import Workspace
from srtool.search.tuning import TUNING

# How often each form is drawn, for inputs x and z and functions f and g.
_FORMS = {
    "x": 3,
    "f(x)": 5,
    "cycle": 2,
    "x·z": 1.5,
    "z·f(x)": 1,
    "f(x + z)": 1.5,
    "f(x·z)": 1.5,
    "f(g(x))": 1,
}
# The chance that an input is drawn from those that the formula has already.
_REUSE = 0.35


class Constituents:
    """Draws constituents from the functions that the user allows."""

    def __init__(self, workspace: Workspace, random: Random) -> None:
        self.workspace, self.random = workspace, random
        self._views: dict[int, list[Feature]] = {}
        for feature in workspace.features:
            self._views.setdefault(feature.input, []).append(feature)

    def draw(self, residual: np.ndarray, inputs: set[int]) -> Term:
        """A constituent for a formula with this residual and these inputs."""
        random = self.random
        used = [index for index in self._views if index in inputs]
        x, z = self._feature(used), self._feature(used)
        factors: tuple[Factor, ...]
        match random.choices(list(_FORMS), list(_FORMS.values()))[0]:
            case "x":
                factors = (x,)
            case "f(x)":
                factors = self._function_of(x)
            case "cycle":
                factors = self._cycle(residual) or self._function_of(x)
            case "x·z":
                factors = (x, z)
            case "z·f(x)":
                factors = (z, *self._function_of(x))
            case "f(x + z)" if x.input != z.input:
                line = (Term(1.0, (x,)), Term(random.gauss(0, 1), (z,)))
                factors = self._function_of_sum(line) or (x,)
            case "f(x·z)":
                factors = self._function_of(x, z)
            case _:
                factors = self._function_of(*self._function_of(x))
        return Term(0.0, factors, TUNING.stiffness)

    def _feature(self, used: list[int]) -> Feature:
        pool = used if used and self.random.random() < _REUSE else list(self._views)
        return self.random.choice(self._views[self.random.choice(pool)])

    def _cycle(self, residual: np.ndarray) -> tuple[Factor, ...]:
        """A sine at one of the residual's peaks along some input, most often the highest."""
        workspace, random = self.workspace, self.random
        if "sin" not in workspace.functions or not workspace.continuous:
            return ()
        ordered = [f for f in workspace.continuous if f.input == workspace.order]
        feature = random.choice(ordered * len(workspace.continuous) + workspace.continuous)
        peaks = workspace.periodogram(feature).tops(residual, most=3)
        return (sine_at(peaks[int(len(peaks) * random.random() ** 2)], feature),) if peaks else ()

    def _function_of(self, *factors: Factor) -> tuple[Factor, ...]:
        """A function of the factors' product, or the factors themselves if none can bend it."""
        return self._function_of_sum((Term(1.0, factors),)) or factors

    def _function_of_sum(self, terms: Terms) -> tuple[Factor, ...]:
        workspace, random = self.workspace, self.random
        values = workspace.values_of(terms)
        mean, spread = float(values.mean()), float(values.std())
        bends = ((values > values.min()) & (values < values.max())).any()
        if not (workspace.functions and bends and 1e-6 < spread < 1e6):
            return ()
        shapes = shapes_for((values - mean) / spread, [random.choice(workspace.functions)], True)
        if not shapes:
            return ()
        shape, stretch = random.choice(shapes), random.uniform(0.6, 1.3)
        shape = Shape(shape.function, stretch * shape.slope, stretch * shape.bias, shape.exponent)
        return (shape.of(terms, mean, spread),)
