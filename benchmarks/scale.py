"""Wall time and peak memory of whole commands, from start-up to a million rows.

    python benchmarks/scale.py [example] [rows] [wide] [limit]

Run it on an idle machine. Commands run in their own processes, with the kernels already compiled.
Memory is sampled, and summed over a command's processes.
The generated tables are Friedman's first function: five inputs matter, and the noise is 1.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.datasets import make_friedman1

from srtool import SymbolicRegressor
from srtool.search import warm_up

EXAMPLE = Path(__file__).parents[1] / "examples/weather.csv"
PEER = """
import sys, pandas
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import cross_val_score
table = pandas.read_csv(sys.argv[1])
target = table.pop("target")
print(cross_val_score(HistGradientBoostingRegressor(), table, target).mean())
"""


def measured(label, *arguments):
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output:
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children()]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.03)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        print(f"{label}: {time.perf_counter() - start:.2f} s, {peak / 2**20:.0f} MB")
        output.seek(0)
        return output.read()


def fit(label, file, *options):
    return json.loads(measured(label, "-m", "srtool", "fit", file, "--json", *options))


def friedman(rows, inputs=20):
    x, y = make_friedman1(rows, inputs, noise=1.0, random_state=0)
    return pd.DataFrame(x).add_prefix("x"), y


def example():
    measured("srtool --help", "-m", "srtool", "--help")
    fit("The example without its report", EXAMPLE, "--no-report")
    fit("The example", EXAMPLE)


def rows():
    for count in (100_000, 1_000_000):
        x, y = friedman(count)
        x.assign(target=y).to_csv("long.csv", index=False, float_format="%.6g")
        result = fit(f"{count:,} rows by 20 inputs", "long.csv")
        size = Path(result["report"]).stat().st_size / 1e6
        print(f"  validation R² {result['validation_r2']:.3f}, report {size:.2f} MB")
        r2 = measured("  five folds of histogram gradient boosting", "-c", PEER, "long.csv")
        print(f"  validation R² {float(r2):.3f}")


def wide():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.uniform(-2, 2, (250, 1000))).add_prefix("x")
    y = 2 * x["x17"] + 2 * np.sin(2 * x["x404"]) + x["x900"] ** 2 + rng.normal(0, 0.5, 250)
    x.assign(target=y).to_csv("wide.csv", index=False)
    result = fit("250 rows by 1,000 inputs", "wide.csv")
    print(f"  x17, x404 and x900 matter; it used {', '.join(result['used_inputs'])}")


def limit():
    x, y = friedman(100_000)
    start = time.perf_counter()
    SymbolicRegressor(time_limit=2, effort="thorough", validate=True, n_jobs=-1).fit(x, y)
    print(f"A 2 s time limit on 100,000 rows: {time.perf_counter() - start:.2f} s")


def main():
    parts = {part.__name__: part for part in (example, rows, wide, limit)}
    warm_up()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
