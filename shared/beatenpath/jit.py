"""Numba decorators."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.extending import register_jitable

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def jit_kernel(
    function: Callable[Arguments, Result], **options: Any
) -> Callable[Arguments, Result]:
    """Compile `function` with Numba, cached on disk and releasing the GIL.

    Releasing the GIL lets requests run in parallel. `options` override the `numba.njit` defaults.
    """
    default_options: dict[str, Any] = {
        "cache": True,
        "nogil": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
    }
    compiled = numba.njit(**(default_options | options))(function)
    return cast(Callable[Arguments, Result], compiled)


def jit_with_gil(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a `function` that runs for microseconds, without releasing the GIL.

    Reacquiring the GIL is slow in a service under load.
    """
    return jit_kernel(function, nogil=False)


def jit_helper(
    function: Callable[Arguments, Result], **options: Any
) -> Callable[Arguments, Result]:
    """Register `function` for compilation within kernels, with Numba `options`.

    A call from Python runs it uncompiled.
    """
    register = register_jitable(error_model="numpy", no_cfunc_wrapper=True, **options)
    return register(function)
