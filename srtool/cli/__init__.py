"""The `srtool` command. Each subcommand's module imports its heavy libraries when it runs."""

import gc
import io
import sys
import warnings

import typer

from srtool.cli import evaluate, export, fit, forecast, predict, report, show, simulate, study
from srtool.cli.help_panels import PanelledCommand
from srtool.errors import SrtoolError

app = typer.Typer(
    help="Find a short formula that predicts a table, with a report that explains it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=PanelledCommand)(fit.fit)
app.command(cls=PanelledCommand)(predict.predict)
app.command(cls=PanelledCommand)(forecast.forecast)
app.command(cls=PanelledCommand)(evaluate.evaluate)
app.command(cls=PanelledCommand)(report.report)
app.command()(simulate.simulate)
app.command()(show.show)
app.command()(show.models)
app.command()(export.export)
app.add_typer(study.app, name="study")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may lie outside the output's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing the libraries makes many objects and hardly any garbage.
    gc.set_threshold(100_000)
    # NumPy warns of overflows that the code goes on to handle, in words that help no user.
    warnings.simplefilter("ignore", RuntimeWarning)
    try:
        app()
    except SrtoolError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {place}{error.strerror or error}")
    finally:
        gc.freeze()  # or the exit would look through them all once more
