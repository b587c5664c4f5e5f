"""How kernels are compiled: without the GIL, with NumPy's rules for NaN, and cached on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.types import unliteral

# Its type stubs leave out the options that drop unused wrappers.
njit: Any = numba.njit

_PACKAGE = Path(__file__).parent.parent
# Numba notices an edit only to a kernel's own file, but kernels also take in those of others.
_FITTING = ("formula/functions.py", "fitting/*.py")
_SHARED_SOURCES = {
    "fitting": _FITTING,
    "pipeline": (),
    "search": (
        *_FITTING,
        *("search/tapes/*.py", "search/guided/screening.py", "search/guided/sites.py"),
        *("search/tuning.py", "search/space/calendar.py"),
    ),
}

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
_REORDER = {"contract", "reassoc", "nsz"}


@cache
def _digest(package: str) -> str:
    paths = [path for pattern in _SHARED_SOURCES[package] for path in _PACKAGE.glob(pattern)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()[:8]


def _once_for_all_values(compiled: Any) -> Any:
    """Numba would compile a function again for each constant that a kernel passes to it."""
    template = compiled.get_call_template
    compiled.get_call_template = lambda types, named: template([*map(unliteral, types)], named)
    return compiled


def kernel(function: Callable[..., Any], nogil: bool = True) -> Any:
    """Compile a function that Python calls."""
    function.__qualname__ += f"_{_digest(function.__module__.split('.')[1])}"
    compiled = njit(
        function, nogil=nogil, fastmath=_REORDER, error_model="numpy", no_cfunc_wrapper=True
    )
    # With nowhere of the user's own to write, each run compiles. A shared folder is no way out:
    # numba runs what it finds in its cache.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return _once_for_all_values(compiled)


def brief_kernel(function: Callable[..., Any]) -> Any:
    """One that is done sooner than the GIL could pass to another thread and back."""
    return kernel(function, nogil=False)


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It is cached as part of them."""
    compiled = njit(
        function,
        fastmath=_REORDER,
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )
    return _once_for_all_values(compiled)


def inlined(function: Callable[..., Any]) -> Any:
    """Make a function part of its one caller. As a subroutine, it would be optimised twice."""
    return njit(function, inline="always")


def scalar(function: Callable[..., Any]) -> Any:
    """Compile arithmetic whose order matters, to be inlined into loops over rows."""
    return njit(
        function,
        forceinline=True,
        fastmath={"contract"},
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )
