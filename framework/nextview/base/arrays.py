"""Array types, angle arithmetic and the compiler for tight loops."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Ints = NDArray[np.signedinteger[Any]]
Image = NDArray[np.uint8]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def wrap_deg(angle_deg: ArrayLike, period_deg: ArrayLike = 360.0) -> Floats:
    """The equivalent angle in [-period/2, period/2)."""
    period = np.asarray(period_deg, np.float64)
    return np.asarray((np.asarray(angle_deg, np.float64) + period / 2) % period - period / 2)


def jit(function: _Function) -> _Function:
    """Compile with numba at the first call, keeping the signature for type checkers. The machine code is cached."""
    return cast(_Function, functools.update_wrapper(Compiled(function), function))


class Compiled:
    """Starting numba takes a second, which a command that calls no compiled loop should not pay."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function

    @functools.cached_property
    def _dispatcher(self) -> Any:
        from nextview.base.compiler import compiled

        return compiled(self.__wrapped__)

    @property
    def _numba_type_(self) -> Any:
        """How numba sees it, when another compiled loop calls it."""
        return self._dispatcher._numba_type_

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self._dispatcher(*arguments, **named)
