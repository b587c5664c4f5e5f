"""Pieces that no single small step leads to: fast cycles, and functions of several inputs."""

from collections.abc import Iterator

import numpy as np

from srtool.search.guided.parent import Parent
from srtool.search.scoring.candidate import Proposal
from srtool.search.space.features import Feature
from srtool.search.space.shapes import bends_locally, shapes_for
from srtool.search.space.structure import Apply, Term, Terms, applications, monomial, sine_at
from srtool.search.tuning import TUNING
from srtool.spectrum import Periodogram

_SPECTRA_A_PARENT = 3
_MOST_INDEX_INPUTS = 12
# In standard deviations of the residual, and in those of the input.
_TALL, _PEAK_SLOPES = 3.5, np.geomspace(4, 1000, 9)
# Among a few inputs, growth tries every pair anyway.
_FEW_INPUTS, _MOST_PAIRED_INPUTS = 6, 300


def cycles_at_peaks(parent: Parent) -> Iterator[Proposal]:
    """Add a sine at each strong peak of the residual's periodogram."""
    workspace = parent.workspace
    if "sin" not in workspace.functions:
        return
    features = [f for f in workspace.continuous if f.input == workspace.order]
    others = [f for f in workspace.continuous if f.input != workspace.order]
    for feature in features + parent.some(others, _SPECTRA_A_PARENT - len(features)):
        for peak in workspace.periodogram(feature).tops(parent.residual, most=2):
            new = Term(0.0, (sine_at(peak, feature),), TUNING.stiffness)
            yield parent.adding(new, round(peak.frequency))


def narrow_peaks(parent: Parent) -> Iterator[Proposal]:
    """Add a peak around the largest residual, if its neighbours along some input rise with it.

    The dictionary's peaks stand at a few quantiles, and would not feel a narrow one between them.
    """
    workspace, residual = parent.workspace, parent.residual
    top, total = int(np.abs(residual).argmax()), residual @ residual
    if "gauss" not in workspace.functions or workspace.rows * residual[top] ** 2 < _TALL**2 * total:
        return
    for feature in parent.some(workspace.continuous, _SPECTRA_A_PARENT):
        z = workspace.columns[feature.row]
        peaks = np.exp(-((_PEAK_SLOPES[:, None] * (z - z[top])) ** 2).clip(max=30))
        peaks[:, top] = 0
        gains = (peaks @ residual) ** 2 / ((peaks**2).sum(axis=1) + 1)
        if workspace.rows * gains.max() > _TALL**2 * total:
            slope = float(_PEAK_SLOPES[gains.argmax()])
            inside = Term(slope, (feature,)), Term(-slope * z[top])
            height = residual[top] / parent.seen.adjoint[-1, top]
            yield parent.adding(Term(height, (Apply("gauss", inside),)), top)


def products_of_pairs(parent: Parent) -> Iterator[Proposal]:
    """Add the product of two inputs that best matches the residual, if it stands out.

    Growth finds a product through one of its inputs, and neither need show on its own.
    """
    workspace, features = parent.workspace, parent.workspace.plain
    if not _FEW_INPUTS < len(features) <= _MOST_PAIRED_INPUTS:
        return
    z = workspace.centred(features).astype(np.float32)
    weighted = z * parent.residual.astype(np.float32)
    # Each pair has its own variance, so that rows with large errors cannot make it look strong.
    scores = np.triu((weighted @ z.T) ** 2 / (weighted**2 @ (z * z).T + 1e-20), 1)
    first, second = np.unravel_index(scores.argmax(), scores.shape)
    if scores[first, second] > 4 * np.log(len(features)):
        new = Term(0.0, (features[first], features[second]), TUNING.stiffness)
        yield parent.adding(new)


def ridge_functions(parent: Parent) -> Iterator[Proposal]:
    """Add a function of the combination of inputs along which the residual curves most."""
    workspace, features = parent.workspace, parent.workspace.plain
    if not 2 <= len(features) <= _MOST_INDEX_INPUTS:
        return
    direction = _curved_direction(parent, features, parent.residual)
    direction[np.abs(direction) < 0.4] = 0
    terms = tuple(Term(c, (f,)) for c, f in zip(direction.tolist(), features, strict=True) if c)
    values = direction @ workspace.columns[[f.row for f in features]]
    mean, spread = float(values.mean()), float(values.std())
    if len(terms) > 1 and spread > 1e-6:
        shapes = shapes_for(
            (values - mean) / spread, [f for f in workspace.functions if bends_locally(f)]
        )
        for variant in parent.some(list(range(len(shapes))), 2):
            new = Term(0.0, (shapes[variant].of(terms, mean, spread),), TUNING.stiffness)
            yield parent.adding(new, variant)


def merge_patches(parent: Parent) -> Iterator[Proposal]:
    """Replace a function or a product of several inputs, and the terms that patch it, by one better
    function.

    The wrong function with its patches beats every single step towards the right one.
    """
    terms, workspace = parent.candidate.terms, parent.workspace
    hosts = [
        host
        for host in applications(terms)
        if len({frozenset(term.inputs) for term in host.terms if term.factors}) > 1
    ]
    # An input that is not centred has its own origin already.
    own = {f.input: f for f in workspace.numeric if f.kind in ("plain", "raw") and not f.centre}
    pairs = sorted({(*sorted(t.inputs),) for t in terms if t.inputs <= own.keys()})
    products = [
        Apply("linear", (Term(1.0, (own[pair[0]], own[pair[1]])),))
        for pair in pairs
        if len(pair) == 2
    ]
    for host in parent.some(hosts, 3) + parent.some(products, 1):
        patches = tuple(term for term in terms if term.factors and term.inputs <= host.inputs)
        values = workspace.values_of(host.terms)
        mean, spread = float(values.mean()), float(values.std())
        if not patches or not 1e-9 * abs(mean) < spread < np.inf:
            continue
        z, weights = (values - mean) / spread, parent.seen.adjoint[-1]
        if not (shapes := shapes_for(z, filter(bends_locally, workspace.functions))):
            return
        wanted = parent.residual + weights * workspace.values_of(patches)
        columns = np.array([shape.values(z) for shape in shapes]) * weights
        means = columns @ weights / (weights @ weights)
        columns -= means[:, None] * weights
        slopes = columns @ wanted / ((columns**2).sum(axis=1) + 1e-12)
        ranked = np.argsort(slopes * (columns @ wanted)).tolist()
        best = {shapes[variant].function: variant for variant in ranked}
        rest = [term for term in terms if term.factors and term not in patches]
        bias = sum(term.coefficient for term in terms if not term.factors)
        bias += wanted @ weights / (weights @ weights)
        for variant in best.values():
            shape = shapes[variant].of(host.terms, mean, spread)
            new = Term(float(slopes[variant]), (shape,), TUNING.stiffness / 4)
            shifted = Term(float(bias - slopes[variant] * means[variant]))
            yield parent.child((shifted, *rest, new), "swap", new, variant)


def _curved_direction(parent: Parent, features: list[Feature], residual: np.ndarray) -> np.ndarray:
    """A principal Hessian direction of the residual (Li, 1992), with 1 as its largest entry."""
    z = parent.workspace.centred(features)
    curvatures, directions = np.linalg.eigh((z * (residual - residual.mean())) @ z.T)
    direction = directions[:, np.argsort(-np.abs(curvatures))[int(parent.random.random() < 0.3)]]
    return direction / np.abs(direction).max()


def monomial_corrections(parent: Parent) -> Iterator[Proposal]:
    """Correct a product of powers by a function of another one: a law's dimensionless group.

    If `y = M · f(m)` for products of powers M and m, then log y is linear in the inputs' logs but
    for a curve along m's exponents, which the relative residual reveals.
    """
    workspace, random, logs = parent.workspace, parent.random, parent.workspace.logs
    terms = parent.candidate.terms if 2 <= len(logs) <= _MOST_INDEX_INPUTS else ()
    hosts = [t for t in terms if any(isinstance(f, Apply) and f.is_monomial for f in t.factors)]
    if not hosts:
        return
    host = random.choice(hosts)
    size = parent.seen.raw[host.end]

    def times(factor: Apply) -> Terms:
        grown = host._replace(factors=(*host.factors, factor))
        return tuple([grown if term is host else term for term in terms])

    if not size.any():
        return
    size = size / np.abs(size).max()
    relative = parent.residual * size / (size**2 + 0.1 * np.mean(size**2))
    scales = np.array([feature.scale for feature in logs])
    direction = _curved_direction(parent, logs, relative) / scales
    direction /= np.abs(direction).max()

    for sign in (1, -1):
        exponents = sign * np.rint(direction * random.choice((1.4, 1.4, 2.0)))
        group = monomial(logs, exponents)
        values = np.exp((exponents * scales) @ workspace.columns[[f.row for f in logs]])
        largest, typical = float(values.max()), float(np.median(values))
        bend = random.choice((-0.5 / largest, 0.5 / typical, 2 / typical))
        one_plus = (Term(1.0), Term(bend, (group,)))
        options = [Apply(name, one_plus, -0.5) for name in ("linear", "inverse", "power")]
        options += [
            Apply(name, (Term(-random.uniform(0.3, 1.5) / typical, (group,)),))
            for name in ("exp", "tanh", "gauss")
        ]
        for option in random.sample(options, 4):
            if option.function in (*workspace.functions, "linear"):
                yield parent.child(times(option), "multiply", option, random.randrange(4))
        spread = float(values.std())
        if "sin" in workspace.functions and spread > 0:
            for peak in Periodogram(values, cells=0).tops(relative, most=1):
                factor = Apply("linear", (Term(1.0), Term(0.5, (sine_at(peak, group),))))
                yield parent.child(times(factor), "multiply", factor, round(peak.frequency))
