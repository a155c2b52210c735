"""Keeps a recording of each run, under a disk quota. A failure to record never fails a run."""

import asyncio
import json
import re
import shutil
from collections import deque
from pathlib import Path
from typing import Any

import attrs

from nextview.base.errors import NextviewError
from nextview.base.logs import get_logger
from nextview.config import RecordSettings
from nextview.core.messages import Decision, Request
from nextview.pipeline.loop import Viewed
from nextview.rig import Rig
from nextview.rig.recording import RunWriter

_OURS = re.compile(r"\.?\d{8}T\d{9}Z-[0-9a-f]{6}")  # only folders named as runs are ever deleted

_log = get_logger()


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


class Recorder:
    def __init__(self, settings: RecordSettings) -> None:
        self._folder, self._quota = settings.path, settings.quota_mb * 1e6
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            # Unfinished ones start with a dot, so they are the first to go.
            found = sorted(path for path in self._folder.iterdir() if _OURS.fullmatch(path.name))
            self._kept = deque((path, _size(path)) for path in found)
        except OSError as error:
            raise NextviewError(f"cannot record into {self._folder}: {error.strerror}; change record.path") from None

    async def store(
        self, name: str, rig: Rig, request: Request, views: list[Viewed], ending: list[Decision] | str, method: str
    ) -> str | None:
        """Write a run, which ended in decisions or an error. Returns the folder's name, if it was kept."""
        setup, moves = rig.setup, list(rig.moves)
        events: list[dict[str, Any]] = [{"belief": attrs.asdict(each)} for view in views for each in view.beliefs]
        events += [{"error": ending}] if isinstance(ending, str) else [{"decision": attrs.asdict(d)} for d in ending]

        def write() -> bool:
            assert setup
            writer, whole = RunWriter(self._folder / f".{name}"), self._folder / name
            try:
                for view in views:
                    writer.add(view.viewpoint, view.frame)
                writer.finish(setup, request, moves, {"rig": rig.name, "method": method})
                (writer.folder / "events.jsonl").write_text("".join(json.dumps(e) + "\n" for e in events), "utf-8")
                size = _size(writer.folder)
                if size > self._quota:
                    raise OSError(f"its {size / 1e6:.1f} MB alone exceed record.quota_mb")
                self._make_room(size)
                writer.folder.rename(whole)
            except OSError as error:
                shutil.rmtree(writer.folder, ignore_errors=True)
                _log.warning("the run was not recorded", cause=str(error))
                return False
            self._kept.append((whole, size))
            return True

        kept = bool(views) and await asyncio.to_thread(write)
        return name if kept else None

    def _make_room(self, size: int) -> None:
        excess = size + sum(each for _, each in self._kept) - self._quota
        while excess > 0 and self._kept:
            oldest, freed = self._kept.popleft()
            shutil.rmtree(oldest, ignore_errors=True)
            excess -= freed
