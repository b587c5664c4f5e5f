"""JavaScript for a page or for Node. It is safe inside a `<script>` element."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from srtool.columns import MISSING_MARKS, Column
from srtool.formula.expression import Node, Number, Offset, Softmax, inputs_of, without_offsets
from srtool.formula.formula import Formula
from srtool.model.export.code import (
    CodePrinter,
    assignments,
    derivations,
    result_names,
    variable_names,
)
from srtool.model.export.notes import cell_note, target_note
from srtool.model.export.subject import Subject, other_spellings, read_columns
from srtool.model.model import Model

# These mirror the functions of `cells`, for one cell each.
HELPERS = {
    "number": """\
function number(cell, gaps = []) {
  const text = String(cell).trim().replace(/^[<>=\\u2264\\u2265 ]+/, "").toLowerCase();
  if (!/\\d/.test(text)) return text === "true" ? 1 : text === "false" ? 0 : NaN;
  const value = Number(text);
  if (Number.isNaN(value)) throw new Error(`not a plain number: ${cell}`);
  return Number.isFinite(value) && !gaps.includes(value) ? value : NaN;
}""",
    "code": rf"""function code(cell, levels, others) {{
  if (cell === null || cell === undefined || Number.isNaN(cell)) return NaN;
  const text = cell === true ? "True" : cell === false ? "False" : String(cell);
  const name = text.trim().replace(/^(-?\d+)\.0*$/, "$1");
  if (Object.hasOwn(others, name)) return others[name] ?? NaN;
  if (levels.includes(name)) return levels.indexOf(name);
  if ({json.dumps(sorted(MISSING_MARKS))}.includes(name)) return NaN;
  const key = (level) =>
    level.normalize("NFKC").toUpperCase().trim().replace(/\s+/g, " ").replace(/\.$/, "");
  const alike = levels.filter((level) => key(level) === key(name));
  return alike.length === 1 ? levels.indexOf(alike[0]) : -1;
}}""",
    "hours": r"""function hours(cell, origin) {
  if (!/\d/.test(String(cell))) return NaN;
  // A stamp without an offset is read on the same clock as the other side.
  const read = (text) => {
    const [, day, time = "00:00", offset] =
      /^([-+]?\d{4,}-\d\d-\d\d)(?:[T ]([\d:.]+) ?(Z|[-+]\d\d:?\d\d)?)?$/.exec(text) ?? [];
    return [Date.parse(`${day}T${time}Z`), offset && Date.parse(`${day}T${time}${offset}`)];
  };
  const [clock, instant] =
    cell instanceof Date
      ? [cell - cell.getTimezoneOffset() * 60000, cell.getTime()]
      : read(String(cell).trim());
  if (Number.isNaN(clock)) throw new Error(`not an ISO timestamp: ${cell}`);
  const [clockStart, start] = read(origin);
  const zoned = instant !== undefined && start !== undefined;
  return (zoned ? instant - start : clock - clockStart) / 3600000;
}""",
    "standard_time": """\
function standard_time(time, changeovers) {
  return time - (changeovers.filter((changeover) => time >= changeover).length % 2);
}""",
    "weekday": """\
function weekday(time, firstDay) {
  return (new Date((Math.floor(time / 24) + firstDay) * 86400000).getUTCDay() + 6) % 7;
}""",
    "day_of_month": """\
function day_of_month(time, firstDay) {
  return new Date((Math.floor(time / 24) + firstDay) * 86400000).getUTCDate() - 1;
}""",
}
# JavaScript has none. Every term of this series has the same sign, and beyond 6 the sum is 1.
ERF = (
    "((u) => { if (!(6 > Math.abs(u))) return Math.sign(u); let sum = 1;"
    " for (let n = 301; n > 1; n -= 2) sum = 1 + sum*2*u*u/n;"
    " return 2*u*sum*Math.exp(-u*u)/Math.sqrt(Math.PI); })"
)
SOFTMAX = (
    ".map((score, _, scores) => Math.exp(score - Math.max(...scores)))"
    ".map((odds, _, all) => odds / all.reduce((a, b) => a + b))"
)


class _JavaScriptPrinter(CodePrinter):
    def function(self, name: str) -> str:
        return {"isnan": "Number.isNaN", "erf": ERF}.get(name, f"Math.{name}")

    def table(self, index: int, values: Sequence[float], unseen: float) -> str:
        return f"[{self.literals(*values, unseen)}].at({self.variables[index]})"

    def offset(self, node: Offset) -> str:
        keys, values = self.literals(*node.keys), self.literals(*node.values)
        return f"([{values}][[{keys}].indexOf({self.variables[node.index]})] ?? 0)"

    def result(self, values: Sequence[str], inputs: Iterable[int]) -> str:
        """The one value, or the softmax of several; NaN if one of the inputs is."""
        gaps = " || ".join(self.is_gap(self.variables[index]) for index in sorted(inputs))
        first, *rest = values
        first = self.choice(gaps, "NaN", first) if gaps else first
        return f"[{', '.join([first, *rest])}]{SOFTMAX}" if rest else first


def javascript_function(
    formula: Formula,
    columns: Sequence[Column],
    node: Node | None = None,
    known: Mapping[Node, str] | None = None,
) -> str:
    """`(x) => value` for the formula or one `node` of it, on an array of encoded inputs.

    `known` has code for parts that are defined elsewhere.
    """
    node = formula.expression if node is None else node
    printer = _JavaScriptPrinter(formula, _elements(columns))
    printer.known |= known or {}
    needed = inputs_of(without_offsets(node))
    parts = node.scores if isinstance(node, Softmax) else (node,)
    return f"(x) => {printer.result([printer.text(part) for part in parts], needed)}"


def javascript_encoder(columns: Sequence[Column], needed: Iterable[int]) -> str:
    """`(row) => x`, from an object of cells by name to the array of the `needed` encoded inputs."""
    needed = list(needed)
    printer = _JavaScriptPrinter(Formula(Number(0.0)), _elements(columns))
    derived = {index: columns[index] for index in needed if columns[index].derived}
    statements = _encodings(printer, read_columns(columns, needed), derived, {})
    body = [f"const x = Array({len(columns)}).fill(NaN)", *statements, "return x"]
    return _in_script("\n".join(["(row) => {", *(f"  {s};" for s in body), *_helpers(body), "}"]))


def javascript_module(model: Model) -> str:
    subject = Subject.of(model)
    variables, results = variable_names(subject), result_names(subject)
    printer = _JavaScriptPrinter(subject.formula, variables)
    body = [
        f"let {', '.join([*variables.values(), *results])}",
        *_encodings(printer, subject.read, subject.derived, model.reading),
        *assignments(subject, printer),
        f"return {printer.result(results, subject.formula.term_inputs)}",
    ]
    lines = [
        f"// {target_note(model)}",
        *(f"//   {cell_note(column)}" for column in subject.read.values()),
        "// `row` has these cells by name.",
        "function predict(row) {",
        *(f"  {statement};" for statement in body),
        *_helpers(body),
        "}",
        "",
        'if (typeof module !== "undefined") module.exports = { predict };',
    ]
    return _in_script("\n".join(lines) + "\n")


def _elements(columns: Sequence[Column]) -> dict[int, str]:
    return {index: f"x[{index}]" for index in range(len(columns))}


def _encodings(
    printer: CodePrinter,
    read: Mapping[int, Column],
    derived: Mapping[int, Column],
    reading: Mapping[str, Any],
) -> list[str]:
    steps = [(index, _encoding(column, reading)) for index, column in read.items()]
    steps += derivations(printer, read, derived)
    return [f"{printer.variables[index]} = {value}" for index, value in steps]


def _encoding(column: Column, reading: Mapping[str, Any]) -> str:
    def call(helper: str, *arguments: Any) -> str:
        cell = f"row[{json.dumps(column.name)}]"
        return f"{helper}({', '.join([cell, *map(json.dumps, arguments)])})"

    if column.kind == "number":
        return call("number", column.codes) if column.codes else call("number")
    if column.kind == "category":
        return call("code", column.levels, other_spellings(column, reading))
    return call("hours", column.origin)


def _helpers(statements: Sequence[str]) -> list[str]:
    """Declared inside the function that calls them, so that a page gains no other names."""
    called = set(re.findall(r"= (\w+)\(", "\n".join(statements)))
    sources = (source for name, source in HELPERS.items() if name in called)
    return [f"  {line}".rstrip() for source in sources for line in ("", *source.splitlines())]


def _in_script(code: str) -> str:
    """The code uses no `<` as an operator, so each is in a text, where it could end the script."""
    return code.replace("<", "\\u003c")
