"""Runs every method on one episode. This is the work that is spread over processes."""

import asyncio
import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import attrs
import cv2
import numpy as np

from nextview import geometry
from nextview.base.arrays import Image, wrap_deg
from nextview.base.errors import DeviceError, NextviewError
from nextview.base.images import encode_image
from nextview.base.logs import progress
from nextview.core.contracts import Estimate
from nextview.core.messages import Decision, Guess, InspectionRequest, Request
from nextview.core.views import Frame, Viewpoint
from nextview.evaluation.datasets import Dataset, check_taught, truth_of
from nextview.evaluation.episodes import Episode
from nextview.evaluation.scoring import EMPTY, UNKNOWN, Course, Score, score, score_inspection
from nextview.library.store import Library
from nextview.pipeline import loop, reports
from nextview.pipeline.recogniser import Recogniser
from nextview.pipeline.search import Step
from nextview.plugin.method import MethodChoice
from nextview.plugin.registry import Registry
from nextview.render import Pinhole

PICTURE_SIDE = 208
_PAIR_SIDE = 760  # of a frame beside a taught photo, in which a small fault must show
_PICTURES = 4  # of a failed run's views: the first few, and the last
_LEAST_PROBABILITY = 1e-4


@attrs.frozen
class Run:
    """One method on one episode."""

    episode: str
    method: str
    views: tuple[float, ...]
    travel_deg: float
    move_s: float
    compute_s: float
    scores: tuple[Score, ...]
    pictures: tuple[tuple[float, bytes], ...] = ()  # of a failure: views, and their JPEGs
    estimates: tuple[Guess, ...] = ()  # each track's likeliest object that has a pose, however unsure

    @property
    def rig_s(self) -> float:
        return self.move_s + self.compute_s

    @property
    def failures(self) -> list[Score]:
        return [each for each in self.scores if each.result != "right"]


@attrs.frozen
class Trial:
    """All that a worker needs. `key` differs for each evaluation."""

    key: str
    dataset: Dataset
    library: Path
    methods: Mapping[str, MethodChoice]
    request: Request
    registry: Registry

    def run(self, episode: Episode) -> list[Run]:
        return [asyncio.run(self.bench().run(episode, method)) for method in self.methods]

    def bench(self) -> "Bench":
        """This thread's own, since plugins need not be thread-safe."""
        if getattr(_local, "key", None) != self.key:
            _local.key, _local.bench = self.key, Bench(self)
        bench: Bench = _local.bench
        return bench

    @staticmethod
    def release() -> None:
        vars(_local).clear()


_local = threading.local()


@attrs.frozen(eq=False)
class Bench:
    """What is built once and serves all episodes."""

    _trial: Trial
    _recognisers: dict[tuple[str, bool], Recogniser] = attrs.field(factory=dict, init=False)
    _shapes: dict[str, "geometry.Shape | None"] = attrs.field(factory=dict, init=False)

    @cached_property
    def _library(self) -> Library:
        return Library.open(self._trial.library)

    async def ready(self, episode: Episode, method: str) -> Recogniser:
        """A method that has already seen one view, so that compiling and loading count against no episode."""
        trial = self._trial
        rig = trial.dataset.rig(episode, trial.registry)
        if (key := (method, rig.camera.has_depth)) not in self._recognisers:
            built = Recogniser(self._library, trial.methods[method], has_depth=key[1], registry=trial.registry)
            async with rig:
                await loop.run(rig, _Watched(built), attrs.evolve(trial.request, max_views=1))
            if isinstance(trial.request, InspectionRequest):
                stages, taught = built.for_inspecting, built.for_inspecting.context.library
                for entry in progress([entry for entry in taught.entries if not entry.sample], "Learning"):
                    stages.smallest_fault_px(taught.samples(entry.name, entry.resting_pose))
            self._recognisers[key] = built
        return self._recognisers[key]

    async def run(self, episode: Episode, method: str) -> Run:
        trial, viewed = self._trial, list[loop.Viewed]()
        try:
            watched = _Watched(await self.ready(episode, method))
            async with trial.dataset.rig(episode, trial.registry) as rig:
                try:
                    decisions = await loop.run(rig, watched, trial.request, viewed.append)
                except DeviceError:  # the method blames the table, which is a failure to answer
                    decisions = [
                        Decision(rig.name, 0, "undecided", None, 0, views=tuple(v.viewpoint.label for v in viewed))
                    ]
                truths = truth_of(episode, rig)
            check_taught(truths, self._library, "the library lacks an object of this episode")
        except NextviewError as error:
            raise NextviewError(f"{method} on episode {episode.name}: {error}") from error
        first, request = decisions[0], trial.request
        if isinstance(request, InspectionRequest):
            scores = [score_inspection(truths, first, request.object)]
        else:
            scores = score(truths, decisions, watched.courses(), self._shape, request.yaw_tolerance_deg)
        run = Run(
            episode.name,
            method,
            first.views,
            first.travel_deg,
            first.move_s,
            first.compute_s,
            tuple(scores) * episode.scored,
            estimates=watched.estimates(),
        )
        if run.failures and isinstance(request, InspectionRequest):
            return attrs.evolve(run, pictures=_inspected(run.failures[0], await watched.draw()))
        shown = viewed[:-1][: _PICTURES - 1] + viewed[-1:] if run.failures else []
        return attrs.evolve(run, pictures=tuple((each.viewpoint.label, _picture(each, run)) for each in shown))

    def _shape(self, name: str) -> "geometry.Shape | None":
        if name not in self._shapes:
            entries = (entry for entry in self._library.entries if entry.name == name and entry.surface)
            self._shapes[name] = next((geometry.Shape.of(self._library, entry) for entry in entries), None)
        return self._shapes[name]


@attrs.define
class _Watched(loop.InThread):
    """Perception that notes each track's likeliest answer after every view. Nothing else needs this event loop."""

    _leaders: list[dict[int, str]] = attrs.field(factory=list, init=False)

    async def observe(self, frame: Frame, viewpoint: Viewpoint, last: bool) -> Step:
        step = self._search.observe(frame, viewpoint, last)
        verdicts = {number: track.belief.verdict() for number, track in self._search.state.tracks.items()}
        self._leaders.append({number: each.object or f" {each.outcome}" for number, each in verdicts.items()})
        return step

    def estimates(self) -> tuple[Guess, ...]:
        found = []
        for track in self._search.state.tracks.values():
            leader, poses = track.belief.leader(), track.belief.hypotheses.poses
            if leader and poses is not None and np.isfinite(pose := poses[leader.hypothesis]).all():
                found.append(reports.guess(track, leader, Estimate(world_from_object=pose)))
        return tuple(found)

    def courses(self) -> dict[int, Course]:
        courses = {0: Course((EMPTY,) * len(self._leaders), {EMPTY: 1.0})}  # a run with no track answers so
        for number, track in self._search.state.tracks.items():
            answers = zip((*track.belief.hypotheses.names, EMPTY, UNKNOWN), track.belief.answers.tolist(), strict=True)
            final = {answer: round(p, 6) for answer, p in answers if p >= _LEAST_PROBABILITY}
            courses[number] = Course(tuple(leaders.get(number) for leaders in self._leaders), final)
        return courses


def _inspected(miss: Score, pictures: Sequence[Image]) -> tuple[tuple[float, bytes], ...]:
    """The views that have findings; or else the one that faced the fault best, or the first few."""
    assert miss.decision
    drawn = dict(zip(miss.decision.views[::-1], pictures[::-1], strict=False))  # a restart drops the first views
    views = list(dict.fromkeys(each.view for each in miss.decision.findings)) or list(drawn)[::-1]
    if not miss.decision.findings and miss.truth and (fault_deg := miss.truth.fault_table_deg) is not None:
        views = sorted(drawn, key=lambda view: abs(float(wrap_deg(view - fault_deg))))[:1]
    return tuple((view, encode_image(drawn[view], "jpeg", _PAIR_SIDE)) for view in views[:_PICTURES])


def _picture(viewed: loop.Viewed, run: Run) -> bytes:
    """A small frame. Failures whose place is known are ringed, and the frame is cropped to them."""
    frame, pose = viewed.frame, viewed.viewpoint.world_from_camera
    if frame.colour is None:
        image = cv2.applyColorMap(cv2.convertScaleAbs(np.asarray(frame.depth_m), alpha=128), cv2.COLORMAP_BONE)
    else:
        image = frame.colour.copy()
    places = [failure.centre_m for failure in run.failures if failure.centre_m]
    if places and frame.intrinsics is not None:
        size = np.array(image.shape[1::-1])
        camera = Pinhole(frame.intrinsics, size[0], size[1], np.eye(4) if pose is None else pose)
        marks, radius = camera.pixels(np.array(places)).clip(0, size).astype(int), size[0] // 14
        for mark in marks.tolist():
            cv2.circle(image, mark, int(radius), (255, 40, 200), max(int(radius) // 16, 1), cv2.LINE_AA)
        window = (size * min(((np.ptp(marks, axis=0) + 4 * radius) / size).max(), 1)).astype(int)
        left, top = ((marks.min(0) + marks.max(0) - window) // 2).clip(0, size - window)
        image = image[top : top + window[1], left : left + window[0]]
    return encode_image(np.asarray(image, np.uint8), "jpeg", PICTURE_SIDE)
