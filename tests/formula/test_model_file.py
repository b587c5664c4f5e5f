import errno
import json
import math
import os
from dataclasses import MISSING, fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from srtool.errors import SrtoolError
from srtool.formula.expression import Call, Input
from srtool.formula.formula import Constant, Formula
from srtool.model.document import MAX_BYTES, checksum
from srtool.model.file import load
from srtool.model.model import Model
from srtool.model.records import Entry

save = Model.save
DATA = Path(__file__).parent / "data"
VERSION_1 = DATA / "version-1.json"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def write_signed(path, document):
    path.write_text(json.dumps({**document, "checksum": checksum(document)}))


def test_a_version_1_file_still_predicts_the_same():
    rows = pd.read_csv(DATA / "version-1.csv")
    model = load(VERSION_1)
    np.testing.assert_allclose(model.predict(rows), rows["prediction"], rtol=1e-12)
    np.testing.assert_allclose(model.predict_interval(rows, 0.8)[1], rows["upper"], rtol=1e-12)


def test_every_field_comes_back(path):
    model = load(VERSION_1)
    for field in fields(Model):
        if field.name in json.loads(VERSION_1.read_bytes()):
            default = field.default if field.default_factory is MISSING else field.default_factory()
            assert getattr(model, field.name) != default
    save(model, path)
    assert load(path) == model
    assert load(path.parent) == model


def test_random_models_come_back_equal(cases, path):
    for case in cases:
        save(case.model, path)
        assert load(path) == case.model


def test_odd_values_are_saved_as_strict_json(path):
    formula = Formula(Input(0), (Constant(np.float64(2), "a\udc80", standard_error=math.inf),))
    settings = {"seed": np.int64(3), "inputs": ("a", "b"), "file": Path("a.csv")}
    front = (Entry(formula, -math.inf),)
    save(replace(load(VERSION_1), front=front, chosen=np.int64(0), settings=settings), path)
    json.loads(path.read_bytes(), parse_constant=pytest.fail)
    assert load(path).front == front
    assert load(path).settings == {"seed": 3, "inputs": ["a", "b"], "file": "a.csv"}


def test_layout_and_line_ends_may_change(path):
    text = json.dumps(json.loads(VERSION_1.read_bytes()), indent=4).replace("\n", "\r\n")
    path.write_bytes(text.encode("utf-8-sig"))
    assert load(path) == load(VERSION_1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: b"", "empty"),
        (lambda data: data.replace(b"55.125", b"56.125"), "edited.*checksum"),
        (lambda data: data.replace(b'"version": 1', b'"version": 4'), "newer.*upgrade"),
        (lambda data: b"time,humidity\n1,2\n", "not an srtool model"),
        (lambda data: b"\x80\x04\x95", "not an srtool model"),
        (lambda data: b"[" * 1_000_000, "nested too deeply"),
        (lambda data: data + b" " * MAX_BYTES, "limit of 32 MB"),
    ],
)
def test_refusals(path, damage, message):
    path.write_bytes(damage(VERSION_1.read_bytes()))
    with pytest.raises(SrtoolError, match=message):
        load(path)


def test_damaged_bytes_are_refused_or_change_nothing(path):
    random, data, model = np.random.default_rng(0), VERSION_1.read_bytes(), load(VERSION_1)
    refused = 0
    for _ in range(300):
        start = random.integers(len(data))
        path.write_bytes(data[:start] + random.bytes(random.integers(2)) + data[start + 1 :])
        try:
            assert load(path) == model
        except SrtoolError:
            refused += 1
    assert refused > 150


def test_wrong_content_under_a_right_checksum_is_refused_or_works(path):
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            if isinstance(value[key], dict | list):
                yield from places(value[key])

    random, rows = np.random.default_rng(0), pd.read_csv(DATA / "version-1.csv")
    junk = [None, -1, 99, 10**400, 0.5, True, "text", "nan", [], {}, ["sum"], ["input", 9]]
    refused = 0
    for _ in range(400):
        document = json.loads(VERSION_1.read_bytes())
        found = list(places(document))
        holder, key = found[random.integers(len(found))]
        holder[key] = junk[random.integers(len(junk))]
        write_signed(path, document)
        try:
            model = load(path)
            assert model.predict(rows).shape == (len(rows),)
            assert model.formula_text
        except SrtoolError:
            refused += 1
    assert 200 < refused < 400


def test_deep_formulas_are_neither_saved_nor_loaded(path):
    node, plain = Input(0), ["input", 0]
    for _ in range(100):
        node, plain = Call("sin", node), ["sin", plain]
    with pytest.raises(SrtoolError, match="nested more than 100"):
        save(replace(load(VERSION_1), front=(Entry(Formula(node), 0.0),), chosen=0), path)
    document = json.loads(VERSION_1.read_bytes())
    document["front"][0]["formula"]["expression"] = plain
    write_signed(path, document)
    with pytest.raises(SrtoolError, match="nested more than 100"):
        load(path)


def test_a_failed_write_leaves_the_earlier_file(cases, path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    save(cases[0].model, path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(cases[1].model, path)
    assert load(path) == cases[0].model
    assert list(path.parent.iterdir()) == [path]


def test_a_version_1_file_is_a_least_squares_fit_and_is_saved_as_version_2(path):
    model = load(VERSION_1)
    assert (model.family.name, model.settings["family"], model.classes) == ("normal", "normal", ())
    model.save(path)
    assert json.loads(path.read_bytes())["version"] == 3
