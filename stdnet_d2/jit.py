"""Numba's `njit`, imported at the first call and cached on disk wherever that is possible."""

from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from typing import Any

_DEFAULTS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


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
        from numba import njit

        try:
            return njit(self.py_func, cache=True, **self.targetoptions)
        except RuntimeError:  # neither the package nor the home folder is writable
            return njit(self.py_func, **self.targetoptions)

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks of a global that compiled code calls."""
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)
