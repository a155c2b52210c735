"""What one program must tell the next about a table, since a controller forgets it when its port is opened."""

import json
import os
from pathlib import Path

import attrs
from attrs.converters import optional

from nextview import parse_json


@attrs.frozen
class Position:
    """In the controller's units. The default is a table that may be anywhere."""

    from_zero: float | None = attrs.field(default=None, converter=optional(float))
    count: float | None = attrs.field(default=None, converter=optional(float))  # what the controller read there
    alarm: str | None = None  # the cause of one that nobody has unlocked


class PositionFile:
    """Without a path, or where that cannot be written, it lasts as long as this program."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._latest: Position | None = None
        self._unsaved = False

    def load(self) -> Position | None:
        """None for a table that has no past."""
        if self.path and not self._unsaved:
            try:
                self._latest = Position(**parse_json(self.path.read_bytes()))
            except (FileNotFoundError, NotADirectoryError):
                self._latest = None
            except (OSError, ValueError, TypeError):
                self._latest = Position()
        return self._latest

    def save(self, position: Position | None) -> None:
        """On the disk when it returns, so that a power cut cannot bring back an older position."""
        if position == self._latest and not self._unsaved:
            return
        self._latest, self._unsaved = position, True
        if self.path and position:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            partial = self.path.with_name(f".{self.path.name}")
            with partial.open("w") as file:
                json.dump(attrs.asdict(position), file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path)
        elif self.path:
            self.path.unlink(missing_ok=True)
        self._unsaved = False
