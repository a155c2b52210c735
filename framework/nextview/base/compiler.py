"""numba, with a cache that can only ever save time."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock
import numba
from numba.core.caching import FunctionCache

_PATIENCE_S = 5


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """numba does not sync its files, so a power cut can leave one empty, and its own cache then fails every start."""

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


def compiled(function: Callable[..., Any]) -> Any:
    dispatcher = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # there is no folder that can be written
        dispatcher._cache = _ForgivingCache(function)  # as `cache=True` does, which takes no other class
    return dispatcher
