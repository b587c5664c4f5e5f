"""Short names for what a result depends on, the same on every machine.

The Snakefile imports this, so it needs only the standard library and imports no contestant.
"""

import ast
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).parents[2]
# These declare, present or store a result, and do not compute it.
NOT_COMPUTING = ("atomic", "cli", "errors", "interpret", "report", "study/contestants/__init__")
# Their imports show all that they run. A peer may use a likelihood without the rest of the engine.
SELF_CONTAINED = ("srtool.study", "srtool.likelihoods")
NOT_BEHAVIOUR = ("annotation", "returns", "kind")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def method_digest(task: str, training_size: int, adapter: str, settings: dict[str, Any]) -> str:
    """All that decides a fit's scores, but for its case and its packages' versions."""
    code = code_digest(f"srtool.study.contestants.{adapter}", f"srtool.study.measures.{task}")
    return digest([training_size, settings, code])


@cache
def code_digest(*modules: str) -> str:
    """Comments, docstrings, annotations, layout and modification times have no part in it."""
    return digest(sorted(file_digest(path) for path in source_files(*modules)))


def source_files(*modules: str) -> set[Path]:
    """The study's files that `modules` import, and the whole engine if any of them uses it."""
    found: set[Path] = set()
    pending = list(modules)
    while pending:
        module = pending.pop()
        base = CHECKOUT.joinpath(*module.split("."))
        path = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
        if module.split(".")[0] != "srtool" or not path.is_file() or not _computes(path):
            continue
        if not module.startswith(SELF_CONTAINED):
            found |= _engine()
        elif path not in found:
            found.add(path)
            pending += _imports(path)
    return found


def installed_versions(*packages: str) -> dict[str, str]:
    """A package that is not installed is left out."""
    return {name: version for name in packages if (version := _version(name))}


@cache
def _version(package: str) -> str | None:
    return next((found.version for found in Distribution.discover(name=package)), None)


def model_packages(adapter: str, settings: dict[str, Any]) -> list[str]:
    """An estimator such as xgboost.XGBRegressor has a package that its adapter cannot name."""
    home = str(settings.get("estimator", "")).split(".")[:-1][:1]
    return [*declared_packages(adapter), *installed_versions(*set(home) - {"sklearn"})]


@cache
def declared_packages(adapter: str) -> list[str]:
    """What the adapter and those that it extends list as `packages`."""
    found: set[str] = set()
    for path in source_files(f"srtool.study.contestants.{adapter}") - _engine():
        for node in ast.walk(_parsed(path)):
            match node:
                case (
                    ast.Assign(targets=[ast.Name("packages")], value=ast.Tuple(names))
                    | ast.AnnAssign(target=ast.Name("packages"), value=ast.Tuple(names))
                ):
                    found.update(str(n.value) for n in names if isinstance(n, ast.Constant))
    return sorted(found)


def _computes(path: Path) -> bool:
    name = path.relative_to(CHECKOUT / "srtool").with_suffix("")
    return not any(name.is_relative_to(part) for part in NOT_COMPUTING)


@cache
def _engine() -> set[Path]:
    files = set(CHECKOUT.glob("srtool/**/*.py")) - set(CHECKOUT.glob("srtool/study/**/*.py"))
    return set(filter(_computes, files))


@cache
def _parsed(path: Path) -> ast.Module:
    return ast.parse(path.read_bytes())


def _imports(path: Path) -> Iterator[str]:
    package = path.parent.relative_to(CHECKOUT).parts
    for node in ast.walk(_parsed(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            anchor = package[: len(package) - node.level + 1] if node.level else ()
            module = ".".join([*anchor, *filter(None, [node.module])])
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)


@cache
def file_digest(path: Path) -> str:
    return digest(_behaviour(_parsed(path)))


def _behaviour(node: Any) -> Any:
    """Unlike `ast.dump`, this leaves out empty fields, which new versions of Python add."""
    if isinstance(node, list):
        return [_behaviour(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = {
        name: _behaviour(value)
        for name, value in ast.iter_fields(node)
        if value not in (None, []) and name not in NOT_BEHAVIOUR
    }
    return [type(node).__name__, fields]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
