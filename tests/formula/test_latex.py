import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from matplotlib.mathtext import MathTextParser

from srtool.columns import Column
from srtool.formula.expression import Call, Clamp, Input, Product, Softmax
from srtool.formula.formula import Constant, Formula
from srtool.formula.parse import parse_formula
from srtool.formula.printing.latex import LatexPrinter, formula_latex
from srtool.formula.printing.latex_names import GREEK, SPECIAL, name_latex
from srtool.model.export import export
from srtool.model.model import Model
from srtool.model.records import Entry

COLUMNS = (Column("x", low=1, high=5), Column("wind", low=1, high=2))


@pytest.mark.parametrize(
    ("typed", "latex"),
    [
        ("2*x/(x - 7)", r"\frac{2 \, x}{x - 7}"),
        ("x*wind - pi*x**2", r"x \cdot \text{wind} - \pi \, x^{2}"),
        ("log(x)**2", r"\left(\ln\left(x\right)\right)^{2}"),
        ("3*2**x", r"3 \cdot 2^{x}"),
        ("1.5e-9*sqrt(x)", r"1.5 \times 10^{-9} \, \sqrt{x}"),
    ],
)
def test_layout(typed, latex):
    assert formula_latex(parse_formula(typed, COLUMNS), COLUMNS) == latex


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("x12", "x_{12}"),
        ("tau_max", r"\tau_{\text{max}}"),
        ("θ2", r"\theta_{2}"),
        ("ΔT", r"{{\Delta}\text{T}}"),
        ("温度", r"\text{温度}"),
        ("a_b$c", r"{\text{a}\_\text{b}\$\text{c}}"),
        ("<b>x</b>", r"{{<}\text{b}{>}\text{x}{<}\text{/b}{>}}"),
        (r"\input{f}%", r"{{\backslash}\text{input}\{\text{f}\}\%}"),
    ],
)
def test_names_stay_text(name, latex):
    assert name_latex(name) == latex


def test_a_guard_follows_the_formula():
    formula = Formula(Clamp(Input(0), 1.0, None))
    assert formula_latex(formula, COLUMNS) == r"x, \quad x \text{ held in } [1, \infty)"


def test_a_renderer_reads_it(cases):
    for case in cases[:6]:
        # Matplotlib's own fonts have no Chinese.
        latex = re.sub("[温度]", "T", case.model.latex())
        assert MathTextParser("path").parse(f"${latex}$").width > 0


def model_of(formula, columns=COLUMNS, target="y", **fields):
    return Model(target, tuple(columns), (Entry(formula, 1.0),), 0, **fields)


def test_the_export_has_every_digit_the_guards_and_the_origin():
    time = Column("t", "time", origin="2013-01-01T00:00:00")
    formula = parse_formula("0.12345678901234566*t - max(t, 5)", [time])
    assert export(model_of(formula, [time], "y_%"), "latex").splitlines() == [
        r"\begin{align*}",
        r"{\text{y}\_\%} &= 0.12345678901234566 \, t \\",
        r"&\quad - \max\left(t, 5\right) \\",
        r"t &= \text{hours since 2013-01-01 00:00}",
        r"\end{align*}",
    ]


def test_a_typed_formula_has_its_names_and_a_table_of_values():
    constants = Constant(212.68374, "Vm", standard_error=6.947), Constant(0.0641212816, "K")
    model = model_of(replace(parse_formula("Vm*x/(K + x)", COLUMNS), constants=constants))
    assert export(model, "latex", rounded=True).splitlines()[1:-1] == [
        r"y &= \frac{\text{Vm} \cdot x}{K + x} \\",
        r"\text{Vm} &= 212.684 \pm 6.9 \\",
        r"K &= 0.06412",
    ]
    assert "K &= 0.0641212816" in export(model, "latex")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdfLaTeX")
def test_pdflatex_compiles_it(cases, tmp_path):
    letters = "".join([*GREEK, *SPECIAL, *map(chr, range(0xA1, 0x250)), "–€‰…Жук ά"])
    columns = [Column(letters, low=1, high=2), Column("µ_1", low=1, high=2, fill=1.5)]
    models = [
        *(case.model for case in cases),
        model_of(Formula(Softmax((Input(0), Input(1), Input(1)))), columns, classes=tuple("α%温")),
        model_of(
            parse_formula("logistic(τ*µ_1)^2 + log10(µ_1)", columns), columns, denominator="#"
        ),
    ]
    compiled([export(m, "latex", rounded) for m in models for rounded in (False, True)], tmp_path)


SUM = " + ".join(f"{n}.123456789*sin({n}.7*x)" for n in range(1, 12))
LONG = [
    f"({SUM})/(1 + sqrt(abs({SUM})))",
    f"logistic(({SUM})^2)^({SUM}) - 3*({SUM})*[{SUM} > 2]",
    "*".join(f"(x + {n}.25)" for n in range(40)),
]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdfLaTeX")
def test_every_line_fits_an_a4_page(cases, tmp_path):
    question = "How many hours a week do you usually spend on training, with travel and all that"
    columns = [Column(question, fill=1.0), Column("mean_daily_maximum_of_air_temperature_" * 2)]
    site = Column("site", "category", levels=tuple(f"Station {n}" for n in range(90)))
    models = [
        *(case.model for case in cases),
        *(model_of(parse_formula(text, COLUMNS)) for text in LONG),
        model_of(Formula(Product((Input(0), Call("sin", Input(1))))), columns, question + "?"),
        model_of(parse_formula("a[site]*x", [site, COLUMNS[0]]), [site, COLUMNS[0]]),
    ]
    log = compiled([export(m, "latex", short) for m in models for short in (False, True)], tmp_path)
    assert not re.findall("Overfull.*", log)


def test_the_named_parts_make_up_the_whole():
    def bare(latex):
        return re.sub(r"\\(left\(|right\)|quad|displaybreak\[0\]|cdot|[\\,])|[&\s]", "", latex)

    for text in LONG:
        formula = parse_formula(text, COLUMNS)
        body = export(model_of(formula), "latex").split("align*}")[1].removesuffix("\\end{")
        whole, *parts = re.split(r"\n(w_\{\d+\}) &= ", body)
        definitions = dict(zip(parts[::2], parts[1::2], strict=True))
        assert definitions
        while symbol := re.search(r"w_\{\d+\}", whole):
            whole = whole.replace(symbol[0], definitions[symbol[0]])
        assert bare(whole) == bare("y = " + LatexPrinter(formula, COLUMNS, exact=True).print())


def compiled(equations, tmp_path):
    head = "\\documentclass[a4paper]{article}\\usepackage{amsmath}\\begin{document}\n"
    (tmp_path / "a.tex").write_text(head + "\n".join(equations) + "\\end{document}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-600:]
    return done.stdout.decode("latin-1")
