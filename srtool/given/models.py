"""Textbook curves by name, as data: for `--model`, `srtool models` and the search."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.formula.expression import Input, Node, rewrite
from srtool.formula.formula import Formula
from srtool.formula.parse import parse_formula
from srtool.given.bounds import read_bound
from srtool.inference import Bounds


@dataclass(frozen=True)
class NamedModel:
    """`text` is written in the `inputs`. The `bounds` are its conventions: they keep constants
    physical, and pick one of several optima that draw the same curve. `ceiling` names a constant
    that is 1 when the target is a proportion, and `plateaus` those that then lie between 0 and 1.
    `of_logs` names the same curve for an input that is a logarithm already. Among several inputs,
    one that is `also_of_time` may take a time for its `x`.
    """

    name: str
    title: str
    text: str
    bounds: tuple[str, ...] = ()
    derived: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ("x",)
    aliases: tuple[str, ...] = ()
    ceiling: str | None = None
    plateaus: tuple[str, ...] = ()
    of_logs: str | None = None
    also_of_time: bool = False

    @cached_property
    def _parsed(self) -> Formula:
        return parse_formula(self.text, [Column(name) for name in self.inputs])

    @cached_property
    def conventions(self) -> Bounds:
        parsed = self._parsed
        return sum((read_bound(text, parsed) for text in self.bounds), Bounds.none(parsed.size))

    def formula(self, arguments: Sequence[Node]) -> Formula:
        """The unfitted formula, with one node in place of each of the `inputs`."""

        def placed(node: Node) -> Node:
            return arguments[node.index] if isinstance(node, Input) else node

        return Formula(rewrite(self._parsed.expression, placed), self._parsed.constants)


_TIME = ("t",)
_PLATEAUS = ("bottom", "top")
_EC50 = "ec50 = 10^log_ec50"
_HALF_LIFE = ("half_life = log(2)/k",)

MODELS = (
    NamedModel(
        "linear", "straight line", "intercept + slope*x", aliases=("line",), also_of_time=True
    ),
    NamedModel("quadratic", "parabola", "a + b*x + c*x^2", also_of_time=True),
    NamedModel(
        "power", "power law", "a*x^b", aliases=("allometric", "freundlich"), also_of_time=True
    ),
    NamedModel(
        "michaelis-menten", "Michaelis–Menten", "Vm*x/(K + x)", ("K > 0",), aliases=("langmuir",)
    ),
    NamedModel(
        "substrate-inhibition",
        "substrate inhibition",
        "Vm*x/(K + x + x^2/Ki)",
        ("K > 0", "Ki > 0"),
        ("optimum = sqrt(K*Ki)",),
        aliases=("haldane",),
    ),
    NamedModel(
        "hill", "Hill", "Vm*x^n/(K^n + x^n)", ("K > 0", "n > 0"), ceiling="Vm", of_logs="log-hill"
    ),
    NamedModel(
        "emax", "Michaelis–Menten with a baseline (Emax)", "E0 + Emax*x/(ec50 + x)", ("ec50 > 0",)
    ),
    NamedModel(
        "4pl",
        "four-parameter logistic",
        "bottom + (top - bottom)/(1 + (ec50/x)^hill)",
        ("top > bottom", "ec50 > 0"),
        aliases=("dose-response",),
        plateaus=_PLATEAUS,
        of_logs="log-4pl",
    ),
    NamedModel(
        "5pl",
        "five-parameter logistic",
        "bottom + (top - bottom)/(1 + (c/x)^hill)^s",
        ("top > bottom", "c > 0", "s > 0"),
        ("ec50 = c/(2^(1/s) - 1)^(1/hill)",),
        plateaus=_PLATEAUS,
        of_logs="log-5pl",
    ),
    NamedModel(
        "boltzmann",
        "sigmoid between two levels",
        "bottom + (top - bottom)/(1 + exp((xmid - x)/scal))",
        ("top > bottom",),
        aliases=("sigmoid",),
        also_of_time=True,
        plateaus=_PLATEAUS,
    ),
    NamedModel(
        "logistic",
        "logistic growth",
        "Asym/(1 + exp((xmid - x)/scal))",
        derived=("rate = 1/scal",),
        also_of_time=True,
        ceiling="Asym",
    ),
    NamedModel(
        "gompertz", "Gompertz growth", "Asym*exp(-exp(-k*(t - ti)))", inputs=_TIME, ceiling="Asym"
    ),
    NamedModel(
        "von-bertalanffy",
        "von Bertalanffy growth",
        "Linf*(1 - exp(-k*(t - t0)))",
        ("k > 0",),
        inputs=_TIME,
    ),
    NamedModel("exponential", "exponential decay", "A*exp(-k*t)", (), _HALF_LIFE, _TIME),
    NamedModel(
        "exponential-growth",
        "exponential growth",
        "A*exp(k*t)",
        derived=("doubling_time = log(2)/k",),
        inputs=_TIME,
    ),
    NamedModel(
        "exponential-plateau",
        "exponential approach to a plateau",
        "plateau + (y0 - plateau)*exp(-k*t)",
        ("k > 0",),
        _HALF_LIFE,
        _TIME,
        ("asymptotic",),
    ),
    NamedModel(
        "association", "first-order rise", "plateau*(1 - exp(-k*t))", ("k > 0",), _HALF_LIFE, _TIME
    ),
    NamedModel(
        "biexponential",
        "two exponential decays",
        "A1*exp(-k1*t) + A2*exp(-k2*t)",
        ("k1 > k2 > 0",),
        ("half_life1 = log(2)/k1", "half_life2 = log(2)/k2"),
        _TIME,
    ),
    NamedModel(
        "stretched-exponential",
        "stretched exponential",
        "A*exp(-(t/tau)^beta)",
        ("tau > 0", "beta > 0"),
        inputs=_TIME,
        aliases=("weibull",),
    ),
    NamedModel(
        "one-compartment",
        "one compartment, first-order absorption",
        "dose*ka/(V*(ka - ke))*(exp(-ke*t) - exp(-ka*t))",
        ("ka > ke > 0", "V > 0"),
        ("CL = ke*V", "half_life = log(2)/ke", "tmax = log(ka/ke)/(ka - ke)"),
        ("t", "dose"),
        ("bateman",),
    ),
    NamedModel(
        "gaussian",
        "Gaussian peak",
        "baseline + A*exp(-(x - mu)^2/(2*sigma^2))",
        ("sigma > 0",),
        ("fwhm = sqrt(8*log(2))*sigma", "area = sqrt(2*pi)*A*sigma"),
        also_of_time=True,
    ),
    NamedModel(
        "lorentzian",
        "Lorentzian peak",
        "baseline + A/(1 + ((x - x0)/gamma)^2)",
        ("gamma > 0",),
        ("fwhm = 2*gamma", "area = pi*A*gamma"),
        also_of_time=True,
    ),
    NamedModel(
        "sine",
        "sine wave",
        "baseline + A*sin(omega*t + phi)",
        ("A > 0", "omega > 0"),
        ("period = 2*pi/omega",),
        _TIME,
    ),
    NamedModel(
        "damped-oscillation",
        "damped oscillation",
        "baseline + A*exp(-k*t)*cos(omega*t + phi)",
        ("A > 0", "omega > 0"),
        ("period = 2*pi/omega",),
        _TIME,
    ),
    NamedModel(
        "arrhenius",
        "Arrhenius, with T in K and Ea in J/mol",
        "A*exp(-Ea/(8.314462618*T))",
        inputs=("T",),
    ),
)


# These are only for the user to name: a search has no need of them.
ASSAY_MODELS = (
    NamedModel(
        "log-hill",
        "Hill, of a logarithm",
        "Vm/(1 + 10^((log_K - x)*n))",
        ("n > 0",),
        ("K = 10^log_K",),
        ceiling="Vm",
    ),
    NamedModel(
        "log-4pl",
        "four-parameter logistic, of a logarithm",
        "bottom + (top - bottom)/(1 + 10^((log_ec50 - x)*hill))",
        ("top > bottom",),
        (_EC50,),
        plateaus=_PLATEAUS,
    ),
    NamedModel(
        "log-5pl",
        "five-parameter logistic, of a logarithm",
        "bottom + (top - bottom)/(1 + 10^((log_c - x)*hill))^s",
        ("top > bottom", "s > 0"),
        ("log_ec50 = log_c - log(2^(1/s) - 1)/(hill*log(10))", _EC50),
        plateaus=_PLATEAUS,
    ),
    NamedModel("probit", "probit", "normcdf(a + b*x)", derived=("ed50 = -a/b",)),
    NamedModel(
        "log-probit",
        "probit of the log dose",
        "normcdf(slope*log10(x/ld50))",
        ("ld50 > 0",),
        ("ld90 = ld50*10^(1.2815515655446004/slope)",),
    ),
    NamedModel(
        "abbott",
        "log-logistic, with deaths among the controls",
        "control + (1 - control)/(1 + (ld50/x)^hill)",
        ("0 < control < 1", "ld50 > 0"),
        ("ld90 = ld50*9^(1/hill)",),
    ),
    NamedModel(
        "abbott-probit",
        "probit of the log dose, with deaths among the controls",
        "control + (1 - control)*normcdf(slope*log10(x/ld50))",
        ("0 < control < 1", "ld50 > 0"),
        ("ld90 = ld50*10^(1.2815515655446004/slope)",),
    ),
)


def named_model(name: str) -> NamedModel:
    known = {
        alias: model for model in (*MODELS, *ASSAY_MODELS) for alias in (model.name, *model.aliases)
    }
    spelling = "-".join(name.lower().replace("_", " ").replace("–", " ").split())
    if spelling in known:
        return known[spelling]
    close = get_close_matches(spelling, known, n=1)
    advice = f"did you mean {close[0]}?" if close else "`srtool models` lists them"
    raise SrtoolError(f"there is no model {name!r}; {advice}")


def model_list_lines() -> list[str]:
    lines = []
    for model in (*MODELS, *ASSAY_MODELS):
        others = f" (also {', '.join(model.aliases)})" if model.aliases else ""
        lines += [f"{model.name}{others}: {model.title}", f"    y = {model.text}"]
        if details := (*model.bounds, *model.derived):
            lines.append(f"    with {', '.join(details)}")
    return lines
