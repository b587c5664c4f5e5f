"""Search NIST's nonlinear regression sets without their published forms.

    python benchmarks/nist_search.py FOLDER

A set is matched when the chosen formula's residual sum of squares (RSS) is at most 10% above the
certified one, with at most two more constants. The last column asks that of any on the front.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from nist_forms import read_reference

from srtool import SymbolicRegressor


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| Set | Rows | RSS / certified | Constants | Published | Matched | On the front |")
    print("|---|--:|--:|--:|--:|---|---|")
    for path in sorted(arguments.folder.glob("*.dat")):
        reference = read_reference(path)
        x, y, published = reference.problem.x, reference.problem.y, len(reference.constants)
        regressor = SymbolicRegressor(random_state=arguments.seed)
        model = regressor.fit(pd.DataFrame({"x": x[:, 0]}), y).model_
        ratios = {
            entry.formula.size: np.sum((y - entry.formula.evaluate(x)) ** 2) / reference.rss
            for entry in model.front
        }
        matches = [size for size, ratio in ratios.items() if ratio <= 1.1 and size <= published + 2]
        size = model.n_constants
        verdicts = " | ".join("yes" if found else "no" for found in (size in matches, matches))
        print(
            f"| {path.stem} | {len(y)} | {ratios[size]:.2f} | {size} | {published} | {verdicts} |"
        )


if __name__ == "__main__":
    main()
