"""Read a model file of any released version. See docs/model-file.md."""

import os
from contextlib import suppress
from typing import Any

from srtool.errors import SrtoolError
from srtool.model.document import MAX_BYTES, read_document
from srtool.model.forecasting.model import ForecastModel
from srtool.model.model import Model
from srtool.model.plain_data import MalformedError, from_plain
from srtool.model.system import KIND, System


def load_formula(path: str | os.PathLike[str]) -> Model:
    if isinstance(model := load(path), System):
        raise SrtoolError(f"{path} holds differential equations; `srtool simulate` runs those")
    if isinstance(model, ForecastModel):
        raise SrtoolError(f"{path} is a forecasting model; use `srtool forecast`")
    return model


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `srtool fit` or `save` wrote: a `Model`, or a `System` of differential
    equations. Nothing in the file is ever run.
    """
    name = os.fspath(path)
    if os.path.isdir(name) and os.path.isfile(inside := os.path.join(name, "model.json")):
        name = inside
    with open(name, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    try:
        document = read_document(data, name)
        if document["version"] == 1:
            document = _from_version_1(document)
        if document["version"] == 2:
            _from_version_2(document)
        kind: Any = ForecastModel if "horizon" in document else Model
        model = from_plain(document, System if document.get("kind") == KIND else kind)
        model.check()
    except MalformedError as error:
        raise SrtoolError(f"{name} is not a valid model file: {error}") from None
    except RecursionError:
        raise SrtoolError(f"{name} is nested too deeply to be a model file") from None
    return model


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Every model was then a least-squares fit. Other new fields default to what they were."""
    settings = document.get("settings")
    if isinstance(settings, dict):
        document["settings"] = {**settings, "family": "normal"}
    # The held-out scores were kept beside the front, and belong to its chosen entry.
    with suppress(LookupError, TypeError):
        for name in ("validation", "forecast"):
            document["front"][document["chosen"]][name] = document.get(name)
    return {**document, "family": {"name": "normal", "link": "identity"}}


def _from_version_2(document: dict[str, Any]) -> None:
    with suppress(LookupError, TypeError, AttributeError):
        for record in (document["estimates"], document["estimates"]["chi_squared"]):
            record["degrees_of_freedom"] = record.pop("freedom")
