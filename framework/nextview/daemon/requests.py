"""Checks requests, answers them, and sees that each acts at most once."""

import json
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import attrs

from nextview.base.errors import NextviewError
from nextview.base.settings import structure, unknown_name
from nextview.mqtt import Link, Message, topics
from nextview.mqtt.messages import RequestId, Response

# Apart, so that a flood of refused requests cannot push out the memory of one that acted.
REMEMBERED = {"accepted": 10_000, "refused": 1_000}

_Key = tuple[str, RequestId]


@attrs.frozen
class Ticket:
    """A valid request, which must get one `accept` or `refuse`."""

    verb: str
    terms: Any  # of the verb's payload class
    _respond: Callable[[str, Response], None]

    def accept(self, run: str | None = None) -> None:
        self._respond(self.verb, Response(self.terms.id, ok=True, run=run))

    def refuse(self, error: str) -> None:
        self._respond(self.verb, Response(self.terms.id, error=error))


class Gate:
    """`act` gets a ticket for each new, valid request, and may refuse it by raising `NextviewError`."""

    def __init__(self, rig: str, link: Link, act: Callable[[Ticket], None]) -> None:
        self._rig, self._link, self._act = rig, link, act
        self._memory = {kind: OrderedDict[_Key, Response]() for kind in REMEMBERED}
        self._pending: set[_Key] = set()
        self._retained: set[str] = set()

    def receive(self, message: Message) -> None:
        verb, request_id = message.key, None
        if message.retained and not self._link.marks_retained:  # a stored copy
            self._retained |= {verb} & topics.REQUESTS.keys()
            return
        if not message.payload and verb != "stop" and (message.retained or verb in self._retained):
            self._retained.discard(verb)  # somebody is deleting the retained request
            return
        try:
            values = _parsed(message.payload)
            request_id = values.get("id")
            if (key := (verb, request_id)) in self._pending:
                return
            if first := self._memory["accepted"].get(key) or self._memory["refused"].get(key):
                self._send(verb, first, repeated=True)
                return
            if verb not in topics.REQUESTS:
                raise unknown_name("request", verb[:40], topics.REQUESTS)
            if message.retained and verb != "stop":
                raise NextviewError("a request must not be retained; publish it without the retain flag")
            terms = structure(topics.REQUESTS[verb].payload, values)
            if request_id is not None:
                self._pending.add(key)
            self._act(Ticket(verb, terms, self._respond))
        except NextviewError as error:
            self._respond(verb, Response(request_id, error=str(error)))
        except OverflowError:
            self._respond(verb, Response(request_id, error="a number in the request is too large"))

    def _respond(self, verb: str, response: Response) -> None:
        self._pending.discard((verb, response.id))
        if response.id is not None and verb in topics.REQUESTS:
            kind = "accepted" if response.run or (response.ok and verb != "thumbnails") else "refused"
            self._memory[kind][verb, response.id] = response
            if len(self._memory[kind]) > REMEMBERED[kind]:
                self._memory[kind].popitem(last=False)
        if response.run:  # MQTT 3.1.1 hides that it was retained, and its deletion would pass for an empty request
            self._link.recall_retained()
        self._send(verb, response)

    def _send(self, verb: str, response: Response, repeated: bool = False) -> None:
        if (response.run and not repeated) or not self._link.congested:  # a flood must not hold up the decisions
            self._link.publish(topics.RESPONSE, self._rig, response, verb)


def _parsed(payload: bytes) -> dict[str, Any]:
    if len(payload) > topics.MAX_REQUEST_BYTES:
        raise NextviewError(f"a request may have at most {topics.MAX_REQUEST_BYTES} bytes, not {len(payload)}")
    try:
        values = json.loads(payload.strip() or b"{}")
    except (ValueError, RecursionError) as error:
        raise NextviewError(f"the request is not valid JSON: {error}") from None
    if not isinstance(values, dict):
        raise NextviewError("a request must be a JSON object, such as {}")
    request_id = values.get("id")
    if type(request_id) not in (str, int, type(None)) or len(str(request_id)) > topics.MAX_ID_CHARACTERS:
        raise NextviewError(f"id must be text or a whole number, of at most {topics.MAX_ID_CHARACTERS} characters")
    return values
