"""The ways in which a function is compiled.

All switch off numba's reference counting. That removes atomic operations from every call, and
makes allocation a compile error: the caller passes in outputs and scratch space.

That option and `numba.core` are private, so pyproject.toml puts an upper bound on numba.
"""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_ADVICE = "To keep the result, set NUMBA_CACHE_DIR to a writable folder."


class _ForgivingCache(FunctionCache):
    """A damaged file, a full disk or a folder that has gone costs a compilation, and no more."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:  # Saving reads the index too.
            _say_once(f"The compiled code could not be saved. {_ADVICE}")


class _LinkedOnly(JITCodeLibrary):
    """A routine runs only inside a kernel, which optimises and assembles its own copy.

    numba would do both for the routine too, and again for each routine above it.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # It keeps a copy, whose functions stay defined.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_specific()


class _RoutineCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


_IN_KERNELS: dict[str, Any] = _OPTIONS | {
    "pipeline_class": _RoutineCompiler,
    "no_cpython_wrapper": True,
}


@cache
def _say_once(message: str) -> None:
    logging.getLogger("fewterms").warning(message)


def kernel(function: F) -> F:
    """Compile an entry point: called from Python, without the GIL, and cached on disk."""
    # numba names a cache file after the function, and watches only the function's own file.
    function.__qualname__ += f"_{_sources_digest()}"
    dispatcher: Any = njit(nogil=True, **_OPTIONS)(function)
    # This fails if neither the package's folder nor the user's cache can be written.
    with suppress(RuntimeError, OSError):
        dispatcher._cache = _ForgivingCache(function)
    return cast(F, dispatcher)


def routine(function: F) -> F:
    """Compile a function into the kernels that call it."""
    return register_jitable(**_IN_KERNELS)(function)


def inlined_routine(function: F) -> F:
    """A small routine of an inner loop, whose many arguments would cost more than its work."""
    return register_jitable(**_IN_KERNELS, forceinline=True)(function)


def shared_routine(function: F) -> F:
    """A routine that is compiled once, not once for kernels and once for routines.

    Python cannot call it.
    """
    return cast(F, njit(**_IN_KERNELS)(function))


def _sources(folder: Traversable) -> bytes:
    entries = sorted(folder.iterdir(), key=lambda entry: entry.name)
    wanted = (entry for entry in entries if entry.is_dir() or entry.name.endswith(".py"))
    return b"".join(_sources(entry) if entry.is_dir() else entry.read_bytes() for entry in wanted)


@cache
def _sources_digest() -> str:
    checks = os.environ.get("NUMBA_BOUNDSCHECK", "").encode()
    return hashlib.sha256(checks + _sources(files("fewterms._kernels"))).hexdigest()[:8]


class _Announcer(event.Listener):
    """Says once why the first run takes so long."""

    is_due = True

    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        if self.is_due and str(dispatcher.py_func.__module__).startswith("fewterms."):
            self.is_due = False
            logging.getLogger("fewterms").warning(
                "Compiling for this processor, which can take a minute. %s",
                "Later runs reuse the result." if dispatcher.stats.cache_path else _ADVICE,
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
