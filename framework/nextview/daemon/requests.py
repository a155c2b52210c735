"""Checks requests, answers them, and sees that each acts at most once."""

import contextlib
import hashlib
import json
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import attrs

from nextview.base.documents import parse_json
from nextview.base.errors import NextviewError
from nextview.base.settings import structure, unknown_name
from nextview.daemon.journal import Accepted, Journal
from nextview.mqtt import Link, Message, topics
from nextview.mqtt.messages import RequestId, Response

_REFUSALS = 1_000  # remembered apart from the journal, so that a flood costs no writing and pushes out no id that acted
_HARMLESS_TO_REPEAT = "ping", "thumbnails"


@attrs.frozen
class Ticket:
    """A valid request, which must get one `accept` or `refuse`."""

    verb: str
    terms: Any  # of the verb's payload class
    _respond: Callable[[str, Response], None]

    @property
    def digest(self) -> str:
        """Of the terms, however they were written. Defaults are left out, as a later version may have more."""
        given = attrs.asdict(self.terms, filter=lambda field, value: value != field.default)
        return hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()

    def accept(self, run: str | None = None) -> None:
        self._respond(self.verb, Response(self.terms.id, ok=True, run=run))

    def refuse(self, error: str) -> None:
        self._respond(self.verb, Response(self.terms.id, error=error))


class Gate:
    """`act` gets a ticket for each new, valid request, and may refuse it by raising `NextviewError`."""

    def __init__(
        self, rig: str, link: Link, journal: Journal, act: Callable[[Ticket], None], stop: Callable[[], None]
    ) -> None:
        self._rig, self._link, self._journal, self._act, self._stop = rig, link, journal, act, stop
        self._refusals = OrderedDict[tuple[str, RequestId], Response]()

    def receive(self, message: Message) -> None:
        if message.retained and not self._link.marks_retained:  # a stored copy
            return
        if message.key == "stop":
            self._stop()  # before the payload is so much as read
            request_id = None
            with contextlib.suppress(NextviewError):
                request_id = _parsed(message.payload).get("id")
            self._send("stop", Response(request_id, ok=True))
        elif message.payload or not message.retained:  # or else somebody is deleting a retained request
            self._take(message)

    def _take(self, message: Message) -> None:
        verb, request_id, earlier = message.key, None, None
        try:
            values = _parsed(message.payload)
            request_id = values.get("id")
            if verb not in topics.REQUESTS:
                raise unknown_name("request", verb[:40], topics.REQUESTS)
            if refusal := self._refusals.get((verb, request_id)):
                self._send(verb, refusal)
                return
            earlier = self._journal.find(verb, request_id)
            if message.retained:
                raise NextviewError("a request must not be retained; publish it without the retain flag")
            ticket = Ticket(verb, structure(topics.REQUESTS[verb].payload, values), self._respond)
            self._repeat(ticket, earlier) if earlier else self._act(ticket)
        except (NextviewError, OverflowError) as error:
            why = str(error) if isinstance(error, NextviewError) else "a number in the request is too large"
            (self._send if earlier else self._respond)(verb, Response(request_id, error=why))

    def _repeat(self, ticket: Ticket, earlier: Accepted) -> None:
        if ticket.digest != earlier.terms:
            raise NextviewError(f"this id was used for {ticket.verb} with other terms; send a new id")
        if earlier.done or ticket.verb not in ("forget", "mark"):  # whose response comes at its end
            self._send(ticket.verb, Response(ticket.terms.id, ok=True, run=earlier.run))
        if earlier.done and not self._link.congested:
            self._link.publish(topics.DONE, self._rig, earlier.done)

    def _respond(self, verb: str, response: Response) -> None:
        if response.error and response.id is not None and verb in topics.REQUESTS and verb not in _HARMLESS_TO_REPEAT:
            self._refusals[verb, response.id] = response
            if len(self._refusals) > _REFUSALS:
                self._refusals.popitem(last=False)
        self._send(verb, response, essential=response.run is not None)

    def _send(self, verb: str, response: Response, essential: bool = False) -> None:
        if essential or not self._link.congested:  # a flood must not hold up the decisions
            self._link.publish(topics.RESPONSE, self._rig, response, verb)


def _parsed(payload: bytes) -> dict[str, Any]:
    if len(payload) > topics.MAX_REQUEST_BYTES:
        raise NextviewError(f"a request may have at most {topics.MAX_REQUEST_BYTES} bytes, not {len(payload)}")
    if not payload.strip():  # MQTT 3.1.1 cannot tell it from the deletion of a retained request
        raise NextviewError("an empty payload starts nothing; send a JSON object, such as {}")
    try:
        values = parse_json(payload)
    except ValueError as error:
        raise NextviewError(f"the request is not valid JSON: {error}") from None
    if not isinstance(values, dict):
        raise NextviewError("a request must be a JSON object, such as {}")
    request_id = values.get("id")
    if type(request_id) not in (str, int, type(None)) or len(str(request_id)) > topics.MAX_ID_CHARACTERS:
        raise NextviewError(f"id must be text or a whole number, of at most {topics.MAX_ID_CHARACTERS} characters")
    return values
