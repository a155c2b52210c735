"""The requests that a rig has accepted, and their results, in a file that outlasts the daemon.

A run's row always holds the `done` that would be owed if the daemon died now. So a start has nothing to repair.
"""

import contextlib
import json
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import attrs

from nextview.base.errors import NextviewError
from nextview.base.logs import get_logger
from nextview.mqtt import topics
from nextview.mqtt.messages import Done, RequestId

KEPT = 10_000  # requests with an id, and as many without

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS requests (
    number INTEGER PRIMARY KEY, verb TEXT, id TEXT, terms TEXT, run TEXT UNIQUE, done BLOB, owed INTEGER,
    UNIQUE (verb, id)
);
CREATE INDEX IF NOT EXISTS ages ON requests (id IS NULL, number);
PRAGMA user_version = 1;
COMMIT;
"""
_PRUNE = """
DELETE FROM requests WHERE (id IS NULL) = :unnamed AND number <= (
    SELECT number FROM requests WHERE (id IS NULL) = :unnamed ORDER BY number DESC LIMIT 1 OFFSET :kept
)
"""
_LOCK_S = 0.5

_log = get_logger()


@attrs.frozen
class Accepted:
    terms: str
    run: str | None  # None for a request that starts no run
    done: Done | None  # None until the run has ended


class Journal:
    """While it is `opened`, no other daemon can open it."""

    def __init__(self, path: Path, on_change: Callable[[], object]) -> None:
        self._path, self._on_change = path, on_change
        self._running: str | None = None
        self._unwritten: Done | None = None  # the last run's, if the disk did not take it
        self.error: NextviewError | None = None

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._database = sqlite3.connect(self._path, _LOCK_S, isolation_level=None)
                stack.callback(self._database.close)
                self._database.executescript(_SCHEMA)
            except (OSError, sqlite3.Error) as error:
                raise self._explained(error) from None
            yield

    def find(self, verb: str, request_id: RequestId) -> Accepted | None:
        query = "SELECT terms, run, done FROM requests WHERE verb = ? AND id = ?"
        for terms, run, done in self._read(query, verb, _key(request_id)):
            if self._unwritten and self._unwritten.run == run:
                return Accepted(terms, run, self._unwritten)
            return Accepted(terms, run, None if run in (None, self._running) else topics.DONE.decode(done))
        return None

    def history(self, count: int) -> list[Done]:
        """The last runs that have ended, oldest first."""
        query = "SELECT done FROM requests WHERE run IS NOT NULL AND run IS NOT ? ORDER BY number DESC LIMIT ?"
        return [topics.DONE.decode(done) for (done,) in reversed(self._read(query, self._running, count))]

    def owed(self) -> list[Done]:
        """The results that no broker has taken."""
        rows = self._read("SELECT done FROM requests WHERE owed ORDER BY number")
        return [topics.DONE.decode(done) for (done,) in rows]

    def accept(self, verb: str, request_id: RequestId, terms: str, if_cut: Done | None = None) -> None:
        """Call it before acting. It raises if the request is not safely on the disk."""
        run, done = (if_cut.run, topics.DONE.encode(if_cut)) if if_cut else (None, None)
        with self._writing(sync=True) as database:
            if self._unwritten:
                _store(database, self._unwritten)
            row = verb, _key(request_id), terms, run, done, run is not None
            database.execute("INSERT INTO requests VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
            database.execute(_PRUNE, {"unnamed": request_id is None, "kept": KEPT})
        self._running, self._unwritten = run or self._running, None

    def revise(self, if_cut: Done) -> None:
        with contextlib.suppress(NextviewError), self._writing() as database:
            _store(database, if_cut)

    def end(self, done: Done) -> None:
        self._running, self._unwritten = None, done
        with contextlib.suppress(NextviewError):
            with self._writing(sync=True) as database:
                _store(database, done)
            self._unwritten = None

    def withdraw(self, run: str) -> None:
        """The request is refused after all."""
        self._running = None
        with contextlib.suppress(NextviewError), self._writing(sync=True) as database:
            database.execute("DELETE FROM requests WHERE run = ?", (run,))

    def delivered(self, run: str) -> None:
        with contextlib.suppress(NextviewError), self._writing() as database:
            database.execute("UPDATE requests SET owed = 0 WHERE run = ?", (run,))

    def _read(self, query: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise self._failed(error) from None

    @contextlib.contextmanager
    def _writing(self, *, sync: bool = False) -> Iterator[sqlite3.Connection]:
        """Any write survives a kill. With `sync` it survives a power cut, and blocks, so the motor must be still."""
        try:
            self._database.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            with self._database as database:
                database.execute("BEGIN")
                yield database
        except sqlite3.Error as error:
            raise self._failed(error) from None
        if sync and self.error:
            self.error = None
            self._on_change()

    def _failed(self, cause: sqlite3.Error) -> NextviewError:
        before, self.error = self.error, self._explained(cause)
        if str(before) != str(self.error):
            _log.error(str(self.error))
            self._on_change()
        return self.error

    def _explained(self, error: OSError | sqlite3.Error) -> NextviewError:
        match getattr(error, "sqlite_errorname", None):
            case "SQLITE_BUSY":
                return NextviewError(
                    f"the name {self._path.stem!r} is in use: another daemon is running on {self._path}; "
                    "stop it, or give this one another name with `rig`"
                )
            case "SQLITE_CORRUPT" | "SQLITE_NOTADB":
                return NextviewError(f"{self._path} is damaged; move it away, and the rig starts with no history")
        return NextviewError(f"cannot write {self._path}: {error}; make room, or set `state` to a writable folder")


def _key(request_id: RequestId) -> str | None:
    return None if request_id is None else json.dumps(request_id)


def _store(database: sqlite3.Connection, done: Done) -> None:
    database.execute("UPDATE requests SET done = ? WHERE run = ?", (topics.DONE.encode(done), done.run))
