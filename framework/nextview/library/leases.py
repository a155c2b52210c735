"""How a program that reads a library keeps writers from deleting files under it."""

import contextlib
import os
import time
import uuid
import weakref
from pathlib import Path

import filelock

_PREFIX = ".lease-"
_LOCKING_S = 1.0  # a lease's file exists a moment before it is locked


class Lease:
    """A locked file in the library's folder. It ends with this object, or with the process however that dies."""

    def __init__(self, library: Path) -> None:
        lock = filelock.FileLock(library.absolute() / f"{_PREFIX}{uuid.uuid4().hex}", thread_local=False)
        with contextlib.suppress(OSError):  # a library on a full or read-only disk can still be read
            lock.acquire()
            weakref.finalize(self, _end, lock, os.getpid())

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """A worker that is sent a snapshot relies on its sender's lease."""
        return type(None), ()


def _end(lock: filelock.BaseFileLock, owner: int) -> None:
    if os.getpid() == owner:  # not in a fork
        with contextlib.suppress(OSError):
            lock.release()
            Path(lock.lock_file).unlink()


def live_leases(library: Path) -> set[str]:
    """Their names. Those of dead programs are removed."""
    live = set()
    for path in library.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # it is locked, another user's, or just ended
            if abs(time.time() - path.stat().st_mtime) > _LOCKING_S:
                with filelock.FileLock(path, timeout=0):
                    pass
                path.unlink()
        if path.exists():
            live.add(path.name)
    return live
