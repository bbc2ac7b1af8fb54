"""Numba decorators for search kernels, which pass many arrays and allocate none.

Numba's atomic reference counting of array arguments takes a quarter of the search time. Kernels
that do not allocate can disable it.
"""

from collections.abc import Callable

from beatenpath.jit import Arguments, Result, jit_helper, jit_kernel


def jit_no_alloc(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """JIT-compile `function` without reference counting. An allocation fails to compile."""
    return jit_kernel(function, _nrt=False)


def jit_inline(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Inline `function` into each calling kernel. Calls from Python run uncompiled."""
    return jit_helper(function, _nrt=False, forceinline=True)
