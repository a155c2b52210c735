"""The one table of topics. Each is under nextview/RIG/."""

import json
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import attrs
from cattrs.preconf.json import make_converter

from nextview.base.errors import NextviewError
from nextview.mqtt import messages as m

T = TypeVar("T")

ROOT = "nextview"
MAX_REQUEST_BYTES = 65_536
MAX_ID_CHARACTERS = 128
HEARTBEAT_S = 1.0
SILENCE_S = 5.0  # with no heartbeat for this long, a rig is gone

_json = make_converter()


@attrs.frozen
class Topic(Generic[T]):
    name: str  # a last level in capitals stands for a key, such as a device's name
    payload: type[T]  # an attrs class is JSON; `str` is plain text, and `bytes` a JPEG
    doc: str
    qos: int = 0
    retained: bool = False
    sender: str = "rig"  # or "client", or "device"

    @property
    def keyed(self) -> bool:
        return self.name.rpartition("/")[2].isupper()

    def path(self, rig: str = "+", key: str = "+") -> str:
        """The full topic, or with the defaults a filter for it."""
        return f"{ROOT}/{rig}/" + (f"{self.name.rpartition('/')[0]}/{key}" if self.keyed else self.name)

    def encode(self, value: T) -> bytes:
        if isinstance(value, bytes | str):
            return value.encode() if isinstance(value, str) else value
        fields = _json.unstructure(value)
        given = {name: each for name, each in fields.items() if each is not None or name not in ("ok", "error")}
        return json.dumps(given).encode()

    def decode(self, payload: bytes) -> T:
        """Keys that a later version added are ignored."""
        kind: Any = self.payload
        try:
            value: T = payload if kind is bytes else payload.decode() if kind is str else _json.loads(payload, kind)  # type: ignore[assignment]
        except Exception as error:  # cattrs passes on whatever a wrong type provokes
            raise NextviewError(f"a message on {self.name} is not a {kind.__name__}: {payload!r:.80}") from error
        return value


STATUS = Topic("status", str, "`online` (ready for requests) or `offline`. Also the last will.", 1, True)
HEARTBEAT = Topic(
    "heartbeat", str, "A rising count, each second while the rig is online. It shows that `status` is true."
)
STATE = Topic("state", m.RigState, "What the rig is doing.", retained=True)
INFO = Topic("info", m.Info, "The objects, the method, its extractors and the versions.", retained=True)
LIBRARY = Topic("library", m.Listing, "The library's entries, with advice on them.", retained=True)
DEVICE = Topic("device/NAME", m.Health, "The health of `camera`, `positioner` and `perception`.", retained=True)
BELIEF = Topic("belief", m.RunBelief, "One for each open track, after each view.")
DECISION = Topic("decision", m.RunDecision, "Never retained, so that nobody acts on the last part's answer.", 1)
DONE = Topic("done", m.Done, "One for each accepted `identify`, `inspect`, `teach`, `forget`, `mark` and `unlock`.", 1)
HISTORY = Topic("history", m.History, "Earlier runs, for a display that joins late. Do not act on it.", retained=True)
FRAME = Topic("image/frame", bytes, "The latest view's frame. A belief's overlay belongs on it.", retained=True)
LIVE = Topic("image/live", bytes, "What a real camera sees between runs, at least once a second.")
MATCH = Topic("image/match", bytes, "The taught photo that the latest view matches; empty if none.", retained=True)
FINDINGS = Topic(
    "image/findings",
    bytes,
    "The last inspection's findings, boxed beside the taught views; empty if none.",
    retained=True,
)
THUMBNAIL = Topic(
    "image/entry/ID",
    bytes,
    "An entry's first photo with its mask, or a picture of its surface, for `request/thumbnails`.",
)
RESPONSE = Topic("response/VERB", m.Response, "The answer to a request.", 1)


def _request(verb: str, payload: type[T], doc: str) -> Topic[T]:
    return Topic(f"request/{verb}", payload, doc, 1, sender="client")


IDENTIFY = _request("identify", m.Identify, "Start a run.")
INSPECT = _request("inspect", m.Inspect, "Start a run that checks the part on every side, and gives a verdict.")
STOP = _request("stop", m.Command, "Halt the positioner, and end the present run with an error. Any payload does.")
TEACH = _request("teach", m.Teach, "Spin the object that is on the rig, and add it to the library.")
FORGET = _request("forget", m.Forget, "Remove an object. The response comes when it is gone.")
MARK = _request("mark", m.MarkPlace, "Mark a place on an object for inspection. The response comes when it is stored.")
CONFIRM = _request("confirm", m.Confirm, "Say that what the state's prompt asks for is done.")
UNLOCK = _request("unlock", m.Command, "Clear the controller's alarm, and home the table if it has a switch.")
PING = _request("ping", m.Ping, "Only answer. A daemon sends it to learn whether its name is in use.")
THUMBNAILS = _request("thumbnails", m.Thumbnails, "Ask for `image/entry/ID`. A busy rig answers too.")

MOVE = Topic("positioner/move", m.Goal, "For the `mqtt` positioner's device: go here, and reply.")
HALT = Topic("positioner/halt", m.Halt, "For that device: stop at once.", 1)
REPLY = Topic("positioner/reply", m.Reply, "From that device: how a move ended.", 1, sender="device")
ANGLE = Topic(
    "positioner/angle", m.Angle, "From that device, 20 times a second or more, in a move with a speed.", sender="device"
)
PRESENCE = Topic(
    "positioner/status", str, "From that device, optionally: `online`, and `offline` as its will.", 1, True, "device"
)

TOPICS: tuple[Topic[Any], ...] = tuple(value for value in globals().copy().values() if isinstance(value, Topic))
REQUESTS: Mapping[str, Topic[Any]] = {t.name.removeprefix("request/"): t for t in TOPICS if t.sender == "client"}
_BY_PATH = {topic.path().split("/", 2)[2]: topic for topic in TOPICS}


@attrs.frozen
class Message:
    """A message as it was received."""

    path: str
    payload: bytes
    retained: bool = False  # the broker had stored it; or, where the link `marks_retained`, is storing it

    @property
    def rig(self) -> str:
        return self.path.partition("/")[2].partition("/")[0]

    @property
    def key(self) -> str:
        """The last level: a verb, a device's name or an entry's id."""
        return self.path.rpartition("/")[2]

    @property
    def topic(self) -> Topic[Any] | None:
        name = self.path.split("/", 2)[-1]
        return _BY_PATH.get(name) or _BY_PATH.get(f"{name.rpartition('/')[0]}/+")
