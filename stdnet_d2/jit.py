"""Numba's `njit`, imported at the first call and cached on disk wherever that is possible."""

from collections.abc import Callable
from functools import cache, cached_property, partial, update_wrapper
from typing import Any

_DEFAULTS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# `_load_without_compiler` reaches inside Numba, so it serves only the releases tested with it.
_KNOWN_INSIDE = ("0.68.",)


def jit(function: Callable | None = None, **options: Any) -> Any:
    """Use as `@jit` or `@jit(parallel=True)`. Such functions may call each other.

    They release the GIL, and divide by zero as NumPy does.
    """
    return partial(jit, **options) if function is None else _Compiled(function, options)


# For a function that makes no array: it compiles sooner, and counts no references.
kernel = jit(_nrt=False)
# The same, if only compiled code calls it.
inner = jit(_nrt=False, no_cpython_wrapper=True)


class _Compiled:
    def __init__(self, function: Callable, options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self.py_func = function
        self.targetoptions = {**_DEFAULTS, **options}

    @cached_property
    def dispatcher(self) -> Any:
        import numba

        try:
            dispatcher: Any = numba.njit(self.py_func, cache=True, **self.targetoptions)
        except RuntimeError:  # neither the package nor the home folder is writable
            return numba.njit(self.py_func, **self.targetoptions)
        # Under NUMBA_DISABLE_JIT the function comes back as it is.
        plain = dispatcher is not self.py_func and not self.targetoptions.get("parallel")
        if plain and numba.__version__.startswith(_KNOWN_INSIDE):
            _load_without_compiler(dispatcher._cache)
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks of a global that compiled code calls."""
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)


def _load_without_compiler(saved: Any) -> None:
    """Before it reads its cache, Numba sets up its whole compiler and imports SciPy's BLAS.

    That takes 60 MB. Saved code only needs the allocator's addresses, and on a miss the
    compiler sets itself up.
    """
    _link_allocator()
    load, guard = saved._load_overload, saved._guard_against_spurious_io_errors

    def load_overload(signature: Any, context: Any) -> Any:
        with guard():
            return load(signature, context)

    saved.load_overload = load_overload


@cache
def _link_allocator() -> None:
    from llvmlite.binding import add_symbol
    from numba.core.runtime._nrt_python import c_helpers

    for name, address in c_helpers.items():
        add_symbol(name if name.startswith("_") else f"NRT_{name}", address)
