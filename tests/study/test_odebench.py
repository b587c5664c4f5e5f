import json

import numpy as np
import pandas as pd
import pytest

from srtool.errors import SrtoolError
from srtool.study.odebench import TIMES, answer_with_srtool, score_answers, write_cases


def test_answers_are_scored_on_clean_trajectories_from_both_starts(tmp_path):
    systems = [{"id": 2, "dim": 1, "substituted": [["-0.5*Abs(x_0)"]], "init": [[4.0], [1.0]]}]
    (tmp_path / "systems.json").write_text(json.dumps(systems))
    with pytest.raises(SrtoolError, match="has no system 3"):
        write_cases(tmp_path / "systems.json", tmp_path / "cases.json", 0, 0, [3])
    write_cases(tmp_path / "systems.json", cases := tmp_path / "cases.json", 0.05, 0.5, [2])
    case = json.loads(cases.read_text())["cases"]["2"]
    noise = np.ravel(case["values"]) / (4 * np.exp(-0.5 * np.array(case["times"]))) - 1
    assert (len(noise), noise.std()) == (256, pytest.approx(0.05, rel=0.1))

    answer_with_srtool(cases, tmp_path / "srtool.json")
    for name, rate in (("slow", "-0.25*x0"), ("wild", "x0**2")):
        answer = {"2": {"rates": {"x0": rate}, "constants": 1, "seconds": 0}}
        (tmp_path / f"{name}.json").write_text(json.dumps(answer))
    table = score_answers(tmp_path, [tmp_path / f"{n}.json" for n in ("srtool", "slow", "wild")])
    scores = pd.read_csv(tmp_path / "scores.csv", index_col="contestant")["second_r2"]
    truth = np.exp(-0.5 * TIMES)
    slow = 1 - np.mean((np.exp(-0.25 * TIMES) - truth) ** 2) / truth.var()
    assert scores.to_dict() == pytest.approx({"srtool": 1, "slow": slow, "wild": -np.inf}, abs=1e-3)
    assert "| 5% | 50% | srtool | even 1 | 100% | 100% | 1 |" in table
