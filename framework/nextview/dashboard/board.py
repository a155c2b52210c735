"""Every rig's present state, as the parts of JSON that pages are sent.

A part is encoded when a page first needs it, and then shared by all pages until a message changes it.
"""

import base64
import json
import zlib
from collections.abc import Callable
from typing import Any

import attrs

from nextview.mqtt import Fleet, KnownRig, Message, Topic, topics
from nextview.mqtt.messages import RunBelief

SHOWN_RUNS = 50

Parts = dict[tuple[str, str], str]  # JSON, by rig and part


@attrs.frozen
class _Shot:
    """A frame with its own evidence. Beliefs arrive ahead of their frame, and must not be drawn on the one before."""

    image: bytes
    beliefs: list[RunBelief] | None  # None for a frame that the broker had stored


def _latest_view(beliefs: list[RunBelief]) -> list[RunBelief]:
    return [belief for belief in beliefs if belief.views == beliefs[-1].views]


def _data_url(image: bytes | None) -> str | None:
    return f"data:image/jpeg;base64,{base64.b64encode(image).decode()}" if image else None


def _encode(value: object) -> str:
    try:
        return json.dumps(value, default=attrs.asdict, allow_nan=False)
    except ValueError:  # Python's JSON has NaN and Infinity, and a browser's has not
        return json.dumps(json.loads(json.dumps(value, default=attrs.asdict), parse_constant=lambda _: None))


def _beliefs(rig: KnownRig) -> object:
    """Only each track's latest belief keeps its pose distribution."""
    latest = {belief.track: belief for belief in rig.beliefs}
    brief = {"overlay": None, "yaw_deg": (), "yaw_probability": ()}
    return [
        attrs.asdict(belief, recurse=False) | ({"overlay": None} if belief is latest[belief.track] else brief)
        for belief in rig.beliefs
    ]


class Board:
    def __init__(self) -> None:
        self.fleet = Fleet()
        self._shots: dict[str, _Shot] = {}
        self._overtaken: dict[str, str] = {}  # by rig, the last finished run that another is known to have followed
        self._encoded: Parts = {}
        # Each part: what builds it, and the topics that change it.
        self._parts: dict[str, tuple[Callable[[KnownRig], object], tuple[Topic[Any], ...]]] = {
            "summary": (
                self._summary,
                (
                    topics.STATUS,
                    topics.HEARTBEAT,
                    topics.STATE,
                    topics.DONE,
                    topics.HISTORY,
                    topics.DEVICE,
                    topics.FRAME,
                ),
            ),
            "info": (lambda rig: rig.info, (topics.INFO,)),
            "library": (lambda rig: rig.library, (topics.LIBRARY,)),
            "runs": (lambda rig: rig.runs[-SHOWN_RUNS:], (topics.DONE, topics.HISTORY)),
            "beliefs": (_beliefs, (topics.BELIEF, topics.STATE)),
            "shot": (self._shot, (topics.FRAME, topics.MATCH, topics.STATE)),
            "findings": (lambda rig: _data_url(rig.images.get("findings")), (topics.FINDINGS,)),
            "live": (lambda rig: _data_url(rig.images.get("live")), (topics.LIVE,)),
        }

    def apply(self, message: Message) -> Any:
        """Take in a message, and return what `Fleet.apply` does."""
        value, topic = self.fleet.apply(message), message.topic
        rig, shot = self.fleet.rigs.get(message.rig), self._shots.get(message.rig)
        for part, (_, sources) in self._parts.items():
            if rig is None or topic in sources:
                self._encoded.pop((message.rig, part), None)
        if rig is None:
            self._shots.pop(message.rig, None)
            self._overtaken.pop(message.rig, None)
            return value
        if rig.runs and rig.state and rig.state.run not in (None, rig.runs[-1].run):
            self._overtaken[rig.name] = rig.runs[-1].run
        if topic is topics.FRAME and value and not (message.retained and shot and shot.image == value):
            beliefs = None if message.retained else _latest_view(list(rig.beliefs))
            self._shots[rig.name] = _Shot(value, beliefs)
        return value

    def lose_broker(self) -> None:
        self.fleet.lose_broker()
        self._encoded.clear()

    def parts(self, watched: str | None) -> Parts:
        """Every rig's summary, and all the parts of the rig that a page shows."""
        for rig in self.fleet.expire():
            self._encoded.pop((rig.name, "summary"), None)
        keys = [(name, part) for name in self.fleet.rigs for part in (self._parts if name == watched else ["summary"])]
        for name, part in keys:
            if (name, part) not in self._encoded:
                self._encoded[name, part] = _encode(self._parts[part][0](self.fleet.rigs[name]))
        return {key: self._encoded[key] for key in keys}

    def _summary(self, rig: KnownRig) -> object:
        """Enough for a rig's card and its headline. `idle` comes ahead of `done`, and must not revive an old answer."""
        return {
            "online": rig.online,
            "state": rig.state and attrs.evolve(rig.state, tracks=()),
            "last": next((done for done in rig.runs[-1:] if done.run != self._overtaken.get(rig.name)), None),
            "devices": rig.devices,
            "frame": zlib.crc32(rig.images["frame"]) if "frame" in rig.images else None,
        }

    def _shot(self, rig: KnownRig) -> object:
        if (shot := self._shots.get(rig.name)) is None:
            return None
        beliefs = shot.beliefs
        if beliefs is None:
            tracks = sorted(rig.state.tracks if rig.state else (), key=lambda belief: len(belief.views))
            beliefs = _latest_view(tracks)
        return {"image": _data_url(shot.image), "match": _data_url(rig.images.get("match")), "beliefs": beliefs}
