"""Finds the broker's limit on a message's size, which MQTT 3.1.1 tells only by hanging up."""

import math
from typing import Any

import attrs

from nextview.mqtt import messages as m

_SURE_BYTES = 500  # any broker takes this much
_LISTED = 10  # entries of a library that is too large; with none, it would pass for empty
_MARGIN = 0.8  # pictures vary in size, and each that is a little smaller would cost two more connections


class SizeLimit:
    """A message that is larger than any before it is a trial. Two trials that end the connection set the limit."""

    def __init__(self) -> None:
        self._passed, self._refused = _SURE_BYTES, math.inf
        self._trial: int | None = None
        self._suspect: int | None = None

    def allows(self, size: int, essential: bool) -> bool:
        return size <= self._passed or size < self._refused * (1 if essential else _MARGIN)

    def begin(self, size: int) -> bool:
        """Whether a message is a trial, and so must be acknowledged."""
        self._trial = size if size > self._passed else None
        return self._trial is not None

    def sent(self) -> None:
        self._passed, self._trial = self._trial or self._passed, None
        if self._suspect and self._suspect <= self._passed:
            self._suspect = None

    def disconnected(self) -> None:
        if self._trial is None:  # for another reason, so the broker may come back with another limit
            self._refused, self._suspect = math.inf, None
        elif self._suspect:
            self._refused, self._suspect = max(self._trial, self._suspect), None
        else:
            self._suspect = self._trial
        self._passed, self._trial = _SURE_BYTES, None


def abridged(value: Any) -> Any:
    """What to send in place of a payload that is too large; None if nothing less is true."""
    why = "is larger than the broker allows; raise its limit on a message's size"
    match value:
        case m.Done() if value.decisions or value.notes:
            error = f"the result {why}" if value.decisions else value.error
            return attrs.evolve(value, decisions=(), notes=(), error=error)
        case m.History() if len(value.runs) > 1:
            return m.History(value.runs[-(len(value.runs) // 2) :])
        case m.RigState() if value.tracks:
            return attrs.evolve(value, tracks=())
        case m.Listing() if len(value.entries) > _LISTED:
            note = m.Note((), f"Only {_LISTED} of {len(value.entries)} entries are listed. The whole list {why}.")
            return m.Listing(value.entries[:_LISTED], (note,))
    return None
