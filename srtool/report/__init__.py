"""The page that explains a formula, its numbers as JSON, and its `plots`."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from srtool.atomic import write_text
from srtool.report.folder import NUMBERS, PAGE, check_folder, remove_report

if TYPE_CHECKING:
    import pandas as pd

    from srtool.model.model import Model
    from srtool.model.system import System

__all__ = ["check_folder", "remove_report", "write_report"]


def write_report(
    model: "Model | System",
    frame: "pd.DataFrame",
    out_dir: str | os.PathLike[str],
    notices: Sequence[str] = (),
) -> Path:
    """Write report.html and report.json for a model on any table, and return the page's path.

    `notices` say how the table was read, where the model's own notices do not.
    """
    from threadpoolctl import threadpool_limits

    from srtool.interpret.explanation import Explanation
    from srtool.model.forecasting.model import ForecastModel
    from srtool.model.plain_data import to_plain
    from srtool.model.system import System
    from srtool.report.page import page_context, render_page
    from srtool.report.record import report_record

    check_folder(out_dir)
    # On matrices this small, a BLAS's threads only get in each other's way.
    with threadpool_limits(1, "blas"):
        if isinstance(model, ForecastModel):
            from srtool.report.forecast import forecast_report

            page, numbers = forecast_report(model, frame, notices)
        elif isinstance(model, System):
            from srtool.report.system import system_report

            page, numbers = system_report(model, frame, notices)
        else:
            context = page_context(Explanation(model, frame), notices)
            page, numbers = render_page(context), report_record(context)
    record = json.dumps(to_plain(numbers, lambda _: None), indent=1, ensure_ascii=False)
    write_text(Path(out_dir, NUMBERS), record + "\n")
    write_text(path := Path(out_dir, PAGE), page)
    return path
