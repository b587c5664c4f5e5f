"""A C99 function that needs only math.h."""

from collections.abc import Sequence
from dataclasses import replace

from srtool.columns import UNSEEN
from srtool.formula.expression import Offset
from srtool.model.export.code import (
    RESULT,
    CodePrinter,
    assignments,
    derivations,
    result_names,
    variable_names,
)
from srtool.model.export.notes import column_note, target_note
from srtool.model.export.subject import Subject
from srtool.model.model import Model

HELPERS = {
    "offset": """\
// The value of a group, or 0 for a new or blank one. The keys ascend.
static double offset(double key, int count, const double keys[], const double values[])
{
    int low = 0, high = count - 1;
    while (low < high) {
        int middle = (low + high)/2;
        if (keys[middle] < key) low = middle + 1; else high = middle;
    }
    return keys[low] == key ? values[low] : 0;
}
""",
    "weekday": """\
// 0 for Monday. Day 0 is Thursday 1970-01-01.
static double weekday(double hours, double first_day)
{
    double days = floor(hours/24) + first_day + 3;
    return days - 7*floor(days/7);
}
""",
    "day_of_month": """\
// 0 for the first. Day 0 is 1970-01-01; years are counted from March, to end on the leap day.
static double day_of_month(double hours, double first_day)
{
    double day = fmod(floor(hours/24) + first_day + 719468, 146097);
    double year = floor((day - floor(day/1460) + floor(day/36524) - floor(day/146096))/365);
    day -= 365*year + floor(year/4) - floor(year/100);
    return day - floor((153*floor((5*day + 2)/153) + 2)/5);
}
""",
}


class _CPrinter(CodePrinter):
    def function(self, name: str) -> str:
        return f"f{name}" if name in ("abs", "max", "min") else name

    def offset(self, node: Offset) -> str:
        name = f"offsets{self.formula.offsets.index(node) + 1}"
        return f"offset({self.variables[node.index]}, {len(node.keys)}, {name}[0], {name}[1])"

    def table(self, index: int, values: Sequence[float], unseen: float) -> str:
        code = self.variables[index]
        seen = f"((const double[]){{{self.literals(*values)}}})[(int){code}]"
        return self.choice(
            f"{code} > {UNSEEN} && {code} < {len(values)}", seen, self.literal(unseen)
        )


def c_function(model: Model) -> str:
    subject = Subject.of(model)
    variables, results = variable_names(subject), result_names(subject)
    printer = _CPrinter(subject.formula, variables)
    parameters = [f"double {variables[index]}" for index in subject.read]
    statements = ["double " + ", ".join([*results, *(variables[i] for i in subject.derived)])]
    for index, column in subject.read.items():
        # A category arrives as its code, and hours as they are encoded: in standard time.
        if column.kind == "number" and column.codes:
            gap = " || ".join(f"{variables[index]} == {printer.literal(c)}" for c in column.codes)
            statements.append(f"if ({gap}) {variables[index]} = NAN")
    read = {index: replace(column, zone=None) for index, column in subject.read.items()}
    statements += (f"{variables[i]} = {v}" for i, v in derivations(printer, read, subject.derived))
    # fmax and fmin would turn a missing value into a limit.
    gaps = " || ".join(printer.is_gap(variables[index]) for index in subject.formula.term_inputs)
    if len(results) > 1:
        head = f"void predict({', '.join([*parameters, f'double probabilities[{len(results)}]'])})"
        each = f"for (int k = 0; k < {len(results)}; k++)"
        statements += [
            *assignments(subject, printer),
            f"double scores[] = {{{', '.join(results)}}}, top = {results[0]}, total = 0",
            *([f"if ({gaps}) total = NAN"] if gaps else []),
            f"{each} top = fmax(top, scores[k])",
            f"{each} total += probabilities[k] = exp(scores[k] - top)",
            f"{each} probabilities[k] /= total",
        ]
    else:
        head = f"double predict({', '.join(parameters) or 'void'})"
        statements += [f"if ({gaps}) return NAN"] if gaps else []
        statements += [*assignments(subject, printer), f"return {RESULT}"]
    tables = [
        f"static const double offsets{number}[2][{len(own.keys)}] = "
        f"{{{{{printer.literals(*own.keys)}}}, {{{printer.literals(*own.values)}}}}};"
        for number, own in enumerate(subject.formula.offsets, 1)
        if own.keys
    ]
    used = {*(column.derived for column in subject.derived.values()), "offset" * bool(tables)}
    lines = [
        f"// {target_note(model)}",
        *(f"//   {variables[i]}: {column_note(column)}" for i, column in subject.read.items()),
        "#include <math.h>",
        "",
        *(source for name, source in HELPERS.items() if name in used),
        *tables,
        head,
        "{",
        *(f"    {statement};" for statement in statements),
        "}",
    ]
    return "\n".join(lines) + "\n"
