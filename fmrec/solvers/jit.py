"""How kernels are compiled.

Kernels release the GIL and run on `threads.WorkerPool`. Numba's own threading layer ignores CPU
quotas, is unsafe under concurrent calls or fork, and compiles several times slower.
"""

import ast
import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba

Compiled = Callable[..., Any]

_FIRST_DEFINITION = re.compile(rb"\n\n\n(?:@|def |class )")
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,  # nothing calls a kernel from C, so do not compile an entry for that
    # Everything in fastmath except the promise of no NaN or infinity: divergence must stay visible.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}


def kernel(function: Compiled) -> Compiled:
    """Compile on first call, and keep the machine code on disk if any cache folder is writable."""
    # Numba names a cached kernel after the function, and notices edits only to its own file.
    name = function.__qualname__
    digest = _digest(function.__module__)
    function.__qualname__ = f"{name}.{digest}"
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is
        return cast(Compiled, numba.njit(**_OPTIONS)(function))

    if not numba.config.DISABLE_JIT:
        module = function.__module__.rpartition(".")[2]
        for file in Path(compiled.stats.cache_path).glob(f"{module}.{name}.*.nb[ic]"):
            if digest not in file.name:
                with suppress(OSError):
                    file.unlink()
    return cast(Compiled, compiled)


def step(function: Compiled) -> Compiled:
    """A part of a kernel: inlined into its callers, and never called from Python."""
    options = {"forceinline": True, "no_cpython_wrapper": True}
    # Without reference counting a step cannot allocate, and passing it arrays is free.
    return cast(Compiled, numba.njit(_nrt=False, **options, **_OPTIONS)(function))


@cache
def _digest(module: str) -> str:
    """Of all the source whose steps and constants a kernel in `module` could have inlined."""
    reached = {module}
    unread = [module]
    while unread:
        found = _imports(unread.pop()) - reached
        reached |= found
        unread += found
    sources = b"".join(_source(name) for name in sorted(reached))
    return hashlib.sha256(sources).hexdigest()[:12]


@cache
def _imports(module: str) -> set[str]:
    """The modules of its own package that `module` imports at its top level."""
    head, *_ = _FIRST_DEFINITION.split(_source(module), maxsplit=1)  # The rest is slow to parse.
    names = set()
    for statement in ast.parse(head).body:
        if isinstance(statement, ast.Import):
            names |= {alias.name for alias in statement.names}
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            names.add(statement.module)
            names |= {f"{statement.module}.{alias.name}" for alias in statement.names}
    package = module.partition(".")[0]
    return {name for name in names if name.startswith(f"{package}.") and name in sys.modules}


def _source(module: str) -> bytes:
    return Path(str(sys.modules[module].__file__)).read_bytes()
