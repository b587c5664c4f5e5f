"""The QLattice. Its package, feyn, is licensed for non-commercial use only."""

import feyn
import numpy as np
import pandas as pd
import sympy

from srtool.study.contestants import Contestant


class Adapter(Contestant):
    packages = ("feyn",)

    def fit(self, inputs: np.ndarray, target: np.ndarray) -> None:
        frame = self._frame(inputs).assign(target=target)
        # Left to itself, feyn would classify a two-valued target.
        kinds = feyn.tools.infer_stypes(frame, "target") | {"target": "f"}
        self.model = feyn.QLattice(self.seed).auto_run(
            frame, "target", kind="regression", stypes=kinds, threads=self.threads, **self.settings
        )[0]

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.model.predict(self._frame(inputs))

    def size(self) -> int:
        written = sum(part.is_Float for part in sympy.preorder_traversal(self.model.sympify()))
        # A categorical input is printed as one symbol, but holds a weight for each level.
        return written + sum(len(node.params.get("categories", ())) for node in self.model)

    def formula(self) -> str:
        names = {f"x{index}": name for index, name in enumerate(self.names)}
        expression = self.model.sympify()
        renamed = {}
        for symbol in expression.free_symbols:
            column, separator, suffix = symbol.name.partition("_")
            renamed[symbol] = sympy.Symbol(names.get(column, column) + separator + suffix)
        return str(expression.xreplace(renamed))

    def _frame(self, inputs: np.ndarray) -> pd.DataFrame:
        # feyn parses its formulas from text, so it is not shown the users' names.
        return pd.DataFrame(inputs, columns=[f"x{index}" for index in range(inputs.shape[1])])
