"""The daemon's view of a library that other programs may change."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from nextview.base.errors import NextviewError
from nextview.daemon.worker import Worker
from nextview.library.store import Library
from nextview.mqtt.messages import Listed, Listing, Note


class LibraryWatcher:
    def __init__(self, path: Path, on_change: Callable[[], object]) -> None:
        if not path.exists():
            raise NextviewError(f"there is no library at {path}; make one with nextview teach, or as an empty folder")
        self._on_change = on_change
        self._stamp = self._stamped(path)
        self.library = Library.open(path, missing_ok=True)
        self._advice: dict[str, list[Note]] = {}  # by entry
        self.error: NextviewError | None = None  # why the library cannot be read now

    @staticmethod
    def _stamped(path: Path) -> object:
        """Differs once the list of entries has been replaced. Far quicker than reading a long list."""
        try:
            found = (path / "library.json").stat()
        except OSError:
            return None
        return found.st_ino, found.st_mtime_ns, found.st_size

    @property
    def stale(self) -> bool:
        return self.error is not None or self._stamped(self.library.path) != self._stamp

    async def refreshed(self) -> Library:
        if self.stale:
            path = self.library.path
            stamp = self._stamped(path)
            try:
                # A list that was there and is gone, as when a disk is unmounted, is no empty library.
                library = await asyncio.to_thread(Library.open, path, missing_ok=self._stamp is None)
            except (NextviewError, OSError) as error:
                self.error = NextviewError(str(error))
                self._on_change()
                raise self.error from None
            self.library, self._stamp, self.error = library, stamp, None
            self._advice = {
                entry.id: self._advice[entry.id] for entry in self.library.entries if entry.id in self._advice
            }
            self._on_change()
        return self.library

    async def advise_one(self, worker: Worker) -> bool:
        """Get advice on one more entry, so that a request never waits for more. False when all have it."""
        entry = next((entry for entry in self.library.entries if entry.id not in self._advice), None)
        if entry is None:
            return False
        notes = self._advice[entry.id] = []  # an entry that fails is not tried again
        notes += [Note(advice.objects, advice.text) for advice in await worker.call("advise", [entry])]
        if notes:
            self._on_change()
        return True

    @property
    def listing(self) -> Listing:
        library, names = self.library, set(self.library.names)
        notes = dict.fromkeys(note for notes in self._advice.values() for note in notes if names >= set(note.objects))
        listed = (
            Listed(e.id, e.name, e.resting_pose, len(e.photos), bool(e.surface), e.sample, len(e.marks))
            for e in library.entries
        )
        return Listing(tuple(listed), tuple(notes))
