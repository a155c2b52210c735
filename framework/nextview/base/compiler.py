"""numba, with a cache that can only ever save time."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import filelock
import numba
import numpy as np
from numba.core.caching import FunctionCache

from nextview.base.arrays import Compiled

_PATIENCE_S = 5


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """numba does not sync its files, so a power cut can leave one empty, and its own cache then fails every start."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """numba notices a change in the function's own file only, but freezes constants and loops from others too."""
        return super()._index_key(signature, codegen), _frozen(self._py_func)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # damage raises many kinds
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        # Two processes that save at once can give one file's name to different signatures.
        alone = filelock.FileLock(Path(self.cache_path) / "saving.lock", timeout=_PATIENCE_S)
        with contextlib.suppress(Exception), alone:  # a full disk, or damage that could not be flushed
            super().save_overload(signature, result)


def _frozen(function: Any) -> str:
    """A digest of a function's code, and of the constants and compiled functions that it names."""
    code, digest = function.__code__, hashlib.sha256()
    named = [function.__globals__.get(name) for name in code.co_names]
    named += [vars(each).get(name) for each in named if isinstance(each, ModuleType) for name in code.co_names]
    for each in (code.co_code, *code.co_consts, *named):
        if isinstance(each, Compiled) and each.__wrapped__ is not function:
            digest.update(_frozen(each.__wrapped__).encode())
        elif isinstance(each, bytes | int | float | tuple | np.generic | np.ndarray):
            digest.update(each.tobytes() if isinstance(each, np.ndarray) else repr(each).encode())
    return digest.hexdigest()


def compiled(function: Callable[..., Any]) -> Any:
    dispatcher = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # there is no folder that can be written
        dispatcher._cache = _ForgivingCache(function)  # as `cache=True` does, which takes no other class
    return dispatcher
