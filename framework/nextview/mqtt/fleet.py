"""The state of every rig on a broker, folded from its messages."""

import math
import time
from collections import deque
from typing import Any

import attrs

from nextview.base.errors import NextviewError
from nextview.base.logs import get_logger
from nextview.mqtt import topics
from nextview.mqtt.messages import Done, Health, Info, Listing, RigState, RunBelief
from nextview.mqtt.topics import Message

MAX_RIGS = 1000
KEPT_RUNS = 500
_KEPT_BELIEFS = 1000

_log = get_logger()


@attrs.define
class KnownRig:
    """What is known of one rig."""

    name: str
    online: bool = False
    due_s: float = math.inf  # by when it must be heard from
    state: RigState | None = None
    info: Info | None = None
    library: Listing | None = None
    devices: dict[str, Health] = attrs.Factory(dict)
    beliefs: deque[RunBelief] = attrs.Factory(lambda: deque(maxlen=_KEPT_BELIEFS))  # the latest run's, view by view
    runs: list[Done] = attrs.Factory(list)  # oldest first, each once
    images: dict[str, bytes] = attrs.Factory(dict)  # "frame", "live", "match", "findings", or an entry's id

    @property
    def tracks(self) -> list[RunBelief]:
        """The latest belief for each track."""
        return list({belief.track: belief for belief in self.beliefs}.values())

    def _believe(self, belief: RunBelief) -> None:
        if self.beliefs and self.beliefs[-1].run != belief.run:
            self.beliefs.clear()
        if belief not in self.beliefs:
            self.beliefs.append(belief)

    def _finish(self, *runs: Done) -> None:
        self.runs = sorted({done.run: done for done in (*self.runs, *runs)}.values(), key=lambda done: done.time)
        del self.runs[:-KEPT_RUNS]

    def apply(self, message: Message, value: Any) -> None:
        match message.topic:
            case topics.STATUS if value != "online":
                self.online, self.due_s = False, math.inf
            case topics.STATUS | topics.HEARTBEAT:
                # A broker that was killed sent no will, and keeps `online` for a rig that died meanwhile.
                self.online = self.online or not message.retained
                self.due_s = time.monotonic() + topics.SILENCE_S
            case topics.STATE:
                self.state = value
                if value.run and self.beliefs and self.beliefs[-1].run != value.run:
                    self.beliefs.clear()
                for belief in value.tracks:
                    self._believe(belief)
            case topics.INFO:
                self.info = value
            case topics.LIBRARY:
                self.library = value
                wanted = {"frame", "live", "match", "findings", *(entry.id for entry in value.entries)}
                self.images = {key: image for key, image in self.images.items() if key in wanted}
            case topics.DEVICE:
                self.devices[message.key] = value
            case topics.BELIEF:
                self._believe(value)
            case topics.DONE:
                self._finish(value)
            case topics.HISTORY:
                self._finish(*value.runs)
            case topics.FRAME | topics.LIVE | topics.MATCH | topics.FINDINGS | topics.THUMBNAIL:
                self.images[message.key] = value


@attrs.define
class Fleet:
    """Give `apply` every message of a `Link` that subscribes to `Fleet.filters()`, and call `expire` now and then."""

    rigs: dict[str, KnownRig] = attrs.Factory(dict)

    @staticmethod
    def filters(rig: str = "+", *, images: bool = False) -> list[str]:
        sent = [topic for topic in topics.TOPICS if topic.sender == "rig" and topic not in (topics.MOVE, topics.HALT)]
        return [topic.path(rig) for topic in sent if images or topic.payload is not bytes]

    def lose_broker(self) -> None:
        """A rig that dies along with its broker leaves no will, so each must say `online` again."""
        for rig in self.rigs.values():
            rig.online = False

    def expire(self) -> list[KnownRig]:
        """Take the rigs that have fallen silent for offline, and return them."""
        silent = [rig for rig in self.rigs.values() if rig.due_s < time.monotonic()]
        for rig in silent:
            rig.online, rig.due_s = False, math.inf
        return silent

    def apply(self, message: Message) -> Any:
        """Take in a message, and return its decoded payload; None if it is foreign, malformed or a deletion."""
        topic = message.topic
        if topic is topics.STATUS and not message.payload:  # a retired rig
            self.rigs.pop(message.rig, None)
        if topic is None or (not message.payload and topic not in (topics.MATCH, topics.FINDINGS)):
            return None
        if message.rig not in self.rigs and len(self.rigs) >= MAX_RIGS:
            return None
        try:
            value = topic.decode(message.payload)
        except NextviewError as error:
            _log.debug("ignored a message", cause=str(error))
            return None
        self.rigs.setdefault(message.rig, KnownRig(message.rig)).apply(message, value)
        return value
