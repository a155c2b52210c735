"""Everything that a rig says about itself."""

import datetime
import importlib.metadata
import uuid
from collections import deque
from typing import Any, TypeVar

import attrs

from nextview.base.errors import Alarm, NextviewError
from nextview.base.logs import get_logger
from nextview.config import RigFile
from nextview.core.messages import BeliefReport, Decision
from nextview.core.views import Layout
from nextview.daemon.journal import Journal
from nextview.mqtt import Link, Topic, topics
from nextview.mqtt import messages as m
from nextview.plugin.registry import UNPACKAGED

T = TypeVar("T")

_HISTORY = 20
_CUT = "the daemon was killed or lost power in this run, which is not resumed"

_log = get_logger()


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@attrs.define
class Run:
    """One accepted request, as far as it has come."""

    job: m.Job
    id: m.RequestId
    name: str = attrs.Factory(lambda: "".join(filter(str.isalnum, now())) + "-" + uuid.uuid4().hex[:6])
    tracks: dict[int, m.RunBelief] = attrs.Factory(dict)
    progress: float | None = None
    prompt: m.Prompt | None = None
    decisions: tuple[m.RunDecision, ...] = ()
    notes: tuple[str, ...] = ()
    recording: str | None = None
    error: str | None = None
    interest: tuple[str, ...] = ()
    from_files: bool = False  # so it has not looked at the table

    def done(self) -> m.Done:
        return m.Done(
            self.id, self.name, self.job, now(), self.decisions, self.error, self.notes, self.recording, self.interest
        )


class Reporter:
    def __init__(self, file: RigFile, link: Link, journal: Journal) -> None:
        self._config, self._link, self._journal = file.config, link, journal
        packages = sorted({"nextview", *(item.package for item in file.registry.items)} - {UNPACKAGED})
        self._versions = {package: importlib.metadata.version(package) for package in packages}
        self._said: dict[tuple[str, str], Any] = {}
        self._history = deque[m.Done](maxlen=_HISTORY)

    def say(self, topic: Topic[T], value: T, key: str = "") -> bool:
        """Publish, unless the topic is retained and holds this already."""
        if topic.retained:
            if self._said.get((topic.name, key)) == value:
                return False
            self._said[topic.name, key] = value
        self._link.publish(topic, self._config.rig, value, key)
        return True

    def info(self, names: tuple[str, ...], layout: Layout | None, extractors: tuple[str, ...], has_depth: bool) -> None:
        places = tuple(
            m.Place(
                each.label, None if (pose := each.world_from_camera) is None else tuple(pose[:3, 3].round(4).tolist())
            )
            for each in (layout.viewpoints if layout else ())
        )
        config = self._config
        info = m.Info(names, config.method, self._versions, places, config.hands_free.enabled, extractors, has_depth)
        self.say(topics.INFO, info)

    def health(self, device: str, error: NextviewError | None) -> None:
        config, known = self._config, (topics.DEVICE.name, device) in self._said
        table = config.positioner if device == "positioner" and config.positioner else config.camera
        driver = config.method if device == "perception" else table["driver"]
        health = m.Health(error is None, driver, str(error) if error else None, isinstance(error, Alarm))
        if self.say(topics.DEVICE, health, device) and (error or known):
            _log.error(str(error), device=device) if error else _log.info("recovered", device=device)

    def state(
        self, run: Run | None, moving: bool, at: float | None, fault: str | None, showing: str | None, hint: str | None
    ) -> None:
        if run is None:
            state = m.RigState("fault" if fault else "idle", moving, at=at, fault=fault, showing=showing)
        else:
            tracks = tuple(run.tracks.values())
            state = m.RigState("busy", moving, run.name, run.id, run.job, run.progress, at, tracks, run.prompt, fault)
            state = attrs.evolve(state, hint=hint)
        self.say(topics.STATE, state)

    def resume(self) -> None:
        """Say what an earlier daemon left unsaid, and take over its history."""
        for done in self._journal.owed():
            self.say(topics.RESPONSE, m.Response(done.id, ok=True, run=done.run), done.job)
            for decision in done.decisions:
                self.say(topics.DECISION, decision)
            self._deliver(done)
        self._history.extend(self._journal.history(_HISTORY))
        if self._history:
            self.say(topics.HISTORY, m.History(tuple(self._history)))

    def begin(self, run: Run, terms: str) -> None:
        """Raises if the run cannot be put in the journal."""
        hint = "; see whether the library has changed" if run.job in ("teach", "forget", "mark") else ""
        self._journal.accept(run.job, run.id, terms, attrs.evolve(run.done(), error=_CUT + hint))

    def withdraw(self, run: Run) -> None:
        self._journal.withdraw(run.name)

    def beliefs(self, run: Run, beliefs: tuple[BeliefReport, ...]) -> None:
        for belief in beliefs:
            message = m.RunBelief(**attrs.asdict(belief, recurse=False), run=run.name)
            run.tracks[belief.track] = message
            self.say(topics.BELIEF, message)

    def decisions(self, run: Run, decisions: list[Decision]) -> None:
        stamp: dict[str, Any] = {"run": run.name, "id": run.id, "time": now()}
        run.decisions = tuple(m.RunDecision(**attrs.asdict(each, recurse=False), **stamp) for each in decisions)
        self._journal.revise(run.done())
        for decision in run.decisions:
            self.say(topics.DECISION, decision)

    def done(self, run: Run) -> None:
        self._journal.end(done := run.done())
        self._deliver(done)
        self._history.append(done)
        self.say(topics.HISTORY, m.History(tuple(self._history)))

    def _deliver(self, done: m.Done) -> None:
        self._link.publish(topics.DONE, self._config.rig, done, on_sent=lambda: self._journal.delivered(done.run))
