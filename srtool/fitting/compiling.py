"""How kernels are compiled: without the GIL, with NumPy's rules for NaN, and cached on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.extending import register_jitable

# Its type stubs leave out the options that drop unused wrappers.
njit: Any = numba.njit

_PACKAGE = Path(__file__).parent.parent
# Numba notices an edit only to a kernel's own file, but kernels also take in those of others.
_FITTING = (
    "formula/functions.py",
    *(f"fitting/{name}.py" for name in ("compiling", "interpreter", "linear_algebra", "sweep")),
    *("fitting/tape.py", "fitting/vector_math.py"),
)
_SHARED_SOURCES = {
    "search": (
        *_FITTING,
        *("search/tapes/*.py", "search/guided/screening.py", "search/guided/sites.py"),
        "search/space/calendar.py",
    ),
}

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
_REORDER = {"contract", "reassoc", "nsz"}


@cache
def _digest(package: str) -> str:
    paths = [
        path
        for pattern in _SHARED_SOURCES.get(package, _FITTING)
        for path in _PACKAGE.glob(pattern)
    ]
    # Processors that share a cache must not share its index, which they would overwrite at once.
    processor = binding.get_host_cpu_name() + binding.get_host_cpu_features().flatten()
    sources = b"".join(path.read_bytes() for path in sorted(paths))
    return hashlib.sha256(processor.encode() + sources).hexdigest()[:8]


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
    return compiled


def brief_kernel(function: Callable[..., Any]) -> Any:
    """One that is done sooner than the GIL could pass to another thread and back."""
    return kernel(function, nogil=False)


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It is cached as part of them.

    Under `njit`, it would be compiled again for each constant that a kernel passes to it.
    """
    return register_jitable(fastmath=_REORDER, error_model="numpy", no_cfunc_wrapper=True)(function)


def shared_subroutine(function: Callable[..., Any]) -> Any:
    """A long one that is never passed a constant. Numba would compile a plain `subroutine` once for
    kernels, once for brief kernels, and once for other subroutines.
    """
    bare = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return njit(function, fastmath=_REORDER, error_model="numpy", **bare)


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
