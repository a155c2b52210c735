"""Deletes an entry's files, but only where a writer has said that they may go.

A writer first leaves a mark, `pending/ID.adding` or `pending/ID.forgetting`. If the index then names the entry, the
mark is dropped; if not, the files go. A folder with no mark is never deleted, whatever the index says.
"""

import contextlib
import json
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from nextview.base.documents import parse_json
from nextview.library.index import ID_GLOB, RECORD, folder_of
from nextview.library.leases import live_leases


def mark(library: Path, entry_id: str, why: Literal["adding", "forgetting"]) -> None:
    (library / "pending").mkdir(exist_ok=True)
    (library / "pending" / f"{entry_id}.{why}").write_bytes(b"")


def marks(library: Path) -> list[Path]:
    return [path for why in ("adding", "forgetting") for path in library.glob(f"pending/{ID_GLOB}.{why}")]


def abandoned(library: Path) -> set[str]:
    """The ids that are known without the index to be no objects: half stored, or forgotten."""
    return {
        path.stem
        for path in marks(library)
        if path.stat().st_size or (path.suffix == ".adding" and not (folder_of(library, path.stem) / RECORD).exists())
    }


def settle(library: Path, listed: Collection[str]) -> None:
    """Act on each mark, given the ids in the index. Call it as the only writer."""
    live = live_leases(library)
    for path in marks(library):
        with contextlib.suppress(OSError):  # the next writer tries again
            if path.stem not in listed:
                if path.suffix == ".forgetting" and live & _readers(path, live):
                    continue
                with contextlib.suppress(FileNotFoundError):
                    shutil.rmtree(folder_of(library, path.stem))
            path.unlink()


def _readers(path: Path, live: set[str]) -> set[str]:
    """The leases that there were when the entry left the index. Later snapshots do not have it."""
    try:
        return set(parse_json(path.read_bytes()))
    except ValueError:
        path.write_text(json.dumps(sorted(live)))
        return live
