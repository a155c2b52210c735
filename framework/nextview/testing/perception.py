"""What every plugin for perception must do. Subclass a suite, named with Test:

class TestMyPlanner(PlannerSuite):
    plugin = Plugin("planner", "mine", MyPlanner, MySettings)

The plugin runs in the real loop, which checks the type, shape and range of all that it returns.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

import attrs
import numpy as np
import pytest

from nextview.base.arrays import Floats, wrap_deg
from nextview.base.images import read_image
from nextview.core.belief import UNKNOWN
from nextview.core.contracts import Decide, Move, State
from nextview.core.matches import Match
from nextview.core.messages import InspectionRequest, Request
from nextview.core.views import Frame, Sighting, Viewpoint
from nextview.pipeline.recogniser import Recogniser
from nextview.plugin.context import Context, Features
from nextview.plugin.method import MethodChoice
from nextview.plugin.registry import Kind, Plugin, Registry
from nextview.testing.simulated import SimRig, registry_with

_SHORT = Request(max_views=3)
_NEAR_DEG = 30.0
_NEAR_M = 0.05
_NEAR_OVERLAP = 0.6  # intersection over union
_CHANGED = 15  # grey levels, well above the simulated noise
_MATCHED_SCENES = 8
_BLOT = 0.48, 0.59, 0.52, 0.64  # of a frame; every simulated object covers it


def _blank(frame: Frame) -> Frame:
    colour = None if frame.colour is None else np.zeros_like(frame.colour)
    return Frame(colour, None if frame.depth_m is None else np.zeros_like(frame.depth_m), frame.intrinsics)


def _mono(frame: Frame) -> Frame:
    return attrs.evolve(frame, colour=np.ascontiguousarray(np.atleast_3d(np.asarray(frame.colour))[..., 0]))


def _pixels(frame: Frame) -> list[bytes]:
    return [each.tobytes() for each in (frame.colour, frame.depth_m) if each is not None]


class _Suite:
    kind: ClassVar[Kind]
    plugin: ClassVar[Plugin | str]  # or the name of an installed one
    settings: ClassVar[Mapping[str, Any]] = {}
    method: ClassVar[str | MethodChoice] = "default"  # gives the plugin its neighbours
    sim: ClassVar[Mapping[str, Any]] = {}  # the simulator's settings, such as {"scene": "table"} for depth

    @pytest.fixture
    def subject(self) -> Plugin:
        return Registry.installed().plugin(self.kind, self.plugin) if isinstance(self.plugin, str) else self.plugin

    @pytest.fixture
    def rig(self, tmp_path_factory: pytest.TempPathFactory) -> SimRig:
        return SimRig.taught(tmp_path_factory.getbasetemp(), **self.sim)

    def test_its_settings_are_documented_and_can_be_written_in_a_config(self, subject: Plugin) -> None:
        assert subject.kind == self.kind
        settings = subject.configure(self.settings)
        for field in attrs.fields(type(settings)):
            assert field.metadata.get("doc"), f"declare {field.name} with nextview.setting"
        again = subject.configure(attrs.asdict(settings))
        assert repr(again) == repr(settings), "equal settings need an equal repr, which keys the library's cache"


class _PartSuite(_Suite):
    short: ClassVar[Request] = _SHORT
    scene: ClassVar[dict[str, Any]] = {}  # of the episodes, and not of the teaching

    @pytest.fixture
    def recogniser(self, rig: SimRig, subject: Plugin) -> Recogniser:
        return rig.recogniser(subject, self.method, **self.settings)

    def test_a_run_does_not_depend_on_the_runs_before_it(self, rig: SimRig, recogniser: Recogniser) -> None:
        first, _, again = (
            [json.dumps(attrs.asdict(attrs.evolve(each, compute_s=0)), allow_nan=False) for each in run.decisions]
            for run in (rig.run(recogniser, episode, self.short, **self.scene) for episode in (0, 1, 0))
        )
        assert again == first, "keep a run's data in state.memory or track.memory, and seed any random numbers"

    def test_it_takes_mono_frames_and_leaves_them_as_they_were(self, rig: SimRig, recogniser: Recogniser) -> None:
        given = []

        def noted(frame: Frame) -> Frame:
            given.append((mono := _mono(frame), _pixels(mono)))
            return mono

        rig.run(recogniser, 0, self.short, alter=noted, **self.scene)
        assert all(_pixels(frame) == before for frame, before in given), "plugins share a frame; draw on a copy"

    def test_blank_frames_name_no_object(self, rig: SimRig, recogniser: Recogniser) -> None:
        decisions = rig.run(recogniser, 0, self.short, alter=_blank, **self.scene).decisions
        assert not [each for each in decisions if each.object or each.verdict == "pass"]


class TrackerSuite(_PartSuite):
    kind = "tracker"

    def test_an_object_keeps_its_track_from_view_to_view(self, rig: SimRig, recogniser: Recogniser) -> None:
        recogniser.planner = _Onward()
        run = rig.run(recogniser, 0, _SHORT)
        seen = [[each.viewpoint.index for each in track.sightings] for track in run.state.tracks.values()]
        assert seen, "it found nothing in a scene that holds an object"
        assert all(len(set(views)) == len(views) for views in seen), "one frame has two regions of the same track"
        assert max(map(len, seen)) > 1, "an object that is seen again must get its earlier track number"


class _Onward:
    """A planner that goes on to the nearest viewpoint, however sure the answer is."""

    def plan(self, state: State) -> Move:
        return Move(state.setup.layout.viewpoints[np.where(state.allowed, state.cost_s, np.inf).argmin()], "onward")


@attrs.frozen(eq=False)
class _Found:
    """A sighting's best match, if that is an object that the scene holds."""

    match: Match
    truth: list[dict[str, Any]]  # the scene's objects of that name
    table_deg: float
    box: Floats | None  # round what the scene's objects cover

    def angle_is_near(self) -> bool:
        if self.match.shows_deg is None or not self.truth[0].get("symmetry"):
            return True
        error_deg = self.match.shows_deg - self.table_deg - self.truth[0]["yaw_deg"]
        return bool(abs(wrap_deg(error_deg, 360 / self.truth[0]["symmetry"])) < _NEAR_DEG)

    def box_is_near(self) -> bool:
        if self.match.box is None or self.box is None:
            return True
        boxes = np.array([self.match.box, self.box])
        shared = np.maximum(boxes[:, 2:].min(axis=0) - boxes[:, :2].max(axis=0), 0).prod()
        return bool(shared / ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1).sum() - shared) > _NEAR_OVERLAP)

    def pose_is_near(self) -> bool:
        pose = self.match.world_from_object
        return pose is None or not self.truth[0].get("pose") or _is_near_any(pose, self.truth)


def _found(rig: SimRig, recogniser: Recogniser, episode: int) -> Iterator[_Found]:
    """For each track of a scene's first view."""
    run = rig.run(recogniser, episode, Request(max_views=1), shadows=False)
    for sighting in (track.sightings[0] for track in run.state.tracks.values()):
        best, *_ = *recogniser.context.matches(Match).of(sighting, run.state), Match(UNKNOWN, 0)
        name = best.entry != UNKNOWN and recogniser.context.library.entries[best.entry].name
        box = None
        if best.box is not None and sighting.viewpoint.angle_deg is not None:
            bare = list[Frame]()
            rig.run(recogniser, episode, Request(max_views=1), alter=_noting(bare), shadows=False, empty=1)
            box = _box_of_change(bare[0], sighting.frame)
        truth = [each for each in run.truth if each["object"] == name]
        yield _Found(best, truth, sighting.viewpoint.angle_deg or 0, box)


def _noting(frames: list[Frame]) -> Callable[[Frame], Frame]:
    def note(frame: Frame) -> Frame:
        frames.append(frame)
        return frame

    return note


def _box_of_change(before: Frame, after: Frame) -> Floats:
    change = np.abs(np.atleast_3d(np.asarray(after.colour, int) - np.asarray(before.colour, int))).max(axis=2)
    places = np.argwhere(change > _CHANGED)[:, ::-1]
    return np.ravel([places.min(axis=0) / change.shape[::-1], (places.max(axis=0) + 1) / change.shape[::-1]])


def _is_near_any(pose: Any, truths: list[dict[str, Any]]) -> bool:
    return any(np.linalg.norm(np.subtract(each["pose"], pose)[:3, 3]) < _NEAR_M for each in truths)


class MatcherSuite(_PartSuite):
    """A match's `shows_deg`, `box` and `world_from_object` are checked where it gives them."""

    kind = "matcher"

    def test_its_best_match_is_the_object_as_it_lies(self, rig: SimRig, recogniser: Recogniser) -> None:
        found = [each for episode in range(_MATCHED_SCENES) for each in _found(rig, recogniser, episode)]
        right = [each for each in found if each.truth]
        assert len(right) >= len(found) / 2 > 0, "its best match is mostly another object or none; higher is better"
        for fault, nears in (
            ("shows_deg is not the taught angle that the view shows", [each.angle_is_near() for each in right]),
            ("box is not round the whole object, in the frame's widths and heights", [e.box_is_near() for e in right]),
            ("world_from_object is far from the truth", [each.pose_is_near() for each in right]),
        ):
            assert np.mean(nears) >= 0.5, f"in most matches, {fault}"


class LikelihoodSuite(_PartSuite):
    kind = "likelihood"
    method: ClassVar[str | MethodChoice] = MethodChoice(
        "default", {"planner": {"name": Registry.installed().in_role("baseline").name}}
    )

    def test_its_hypotheses_name_only_taught_objects(self, rig: SimRig, recogniser: Recogniser) -> None:
        tracks = rig.run(recogniser, 0, _SHORT).state.tracks.values()
        assert {name for track in tracks for name in track.belief.hypotheses.names} <= set(rig.library.names)

    def test_clear_views_raise_the_belief_in_the_right_object(self, rig: SimRig, recogniser: Recogniser) -> None:
        shares = []
        for run in (rig.run(recogniser, episode, _SHORT) for episode in range(3)):
            beliefs = [track.belief.top(len(rig.library.names)) for track in run.state.tracks.values()]
            shares += [
                max(belief.get(each["object"], 0) / max(sum(belief.values()), 1e-9) for belief in beliefs)
                for each in run.truth
            ]
        assert np.mean(shares) > 1.2 / len(rig.library.names), "it does no better than a guess; is a sign reversed?"


class PlannerSuite(_PartSuite):
    kind = "planner"

    def test_it_stops_once_the_answer_is_plain(self, rig: SimRig, recogniser: Recogniser) -> None:
        states = (rig.run(recogniser, episode).state for episode in range(3))
        assert any(state.allowed.any() for state in states), "it took every view of three clear scenes"

    def test_in_doubt_it_never_returns_to_a_viewpoint_and_it_ends(self, rig: SimRig, recogniser: Recogniser) -> None:
        run = rig.run(recogniser, 0, Request(max_error=1e-6), occluders=6, step_deg=60, unreachable=(1, 3))
        assert all(track.decided for track in run.state.tracks.values())

    def test_it_ends_when_the_positioner_refuses_every_move(self, rig: SimRig, recogniser: Recogniser) -> None:
        run = rig.run(recogniser, alter=_blank, unreachable=range(10_000))
        assert len(run.state.visited) == 1

    def test_it_only_reads_the_beliefs(self, rig: SimRig, recogniser: Recogniser) -> None:
        planner = recogniser.planner

        class Watched:
            def plan(self, state: State) -> Move | Decide | None:
                def snapshot() -> list[bytes]:
                    return [(track.belief.log_p + track.belief.p).tobytes() for track in state.tracks.values()]

                before, action = snapshot(), planner.plan(state)
                assert snapshot() == before, "it changed a belief; work on a copy"
                return action

        recogniser.planner = Watched()
        rig.run(recogniser, 0, _SHORT, occluders=6)


class RefinerSuite(_PartSuite):
    kind = "refiner"

    def test_its_pose_is_near_the_true_one(self, rig: SimRig, recogniser: Recogniser) -> None:
        near = []
        for run in (rig.run(recogniser, episode, Request(max_views=8)) for episode in range(3)):
            for decision in run.decisions:
                same = [each for each in run.truth if decision.object and each["object"] == decision.object]
                if same and decision.pose:
                    near.append(_is_near_any(decision.pose, same))
                elif same and decision.yaw_deg is not None and same[0]["symmetry"]:
                    error_deg = wrap_deg(decision.yaw_deg - same[0]["yaw_deg"], 360 / same[0]["symmetry"])
                    near.append(bool(abs(error_deg) < _NEAR_DEG))
        assert near, "it gave no yaw and no pose"
        assert np.mean(near) >= 0.5, "most of its poses are far from the truth"


class InspectorSuite(_PartSuite):
    kind = "inspector"
    short = InspectionRequest(max_views=2)
    scene: ClassVar[dict[str, Any]] = {"fixed_camera": True, "backdrop": "light", "lamp_deg": 0, "off_axis": 0.03}

    def test_good_parts_pass(self, rig: SimRig, recogniser: Recogniser) -> None:
        for episode in range(2):
            [decision] = rig.run(recogniser, episode, InspectionRequest(), **self.scene).decisions
            assert (decision.verdict, decision.seen) == ("pass", 1), decision.reason

    def test_a_plain_blot_is_found_where_it_is(self, rig: SimRig, recogniser: Recogniser) -> None:
        def blotted(frame: Frame) -> Frame:
            colour = np.array(frame.colour)
            left, top, right, bottom = np.multiply(_BLOT, colour.shape[1::-1] * 2).astype(int)
            colour[top:bottom, left:right] = (255, 0, 255) if colour.ndim == 3 else 0
            return attrs.evolve(frame, colour=colour)

        [decision] = rig.run(recogniser, 0, InspectionRequest(), alter=blotted, **self.scene).decisions
        assert decision.verdict == "fail", decision.reason
        assert decision.findings, "the part failed, but not for the blot"
        left, top, right, bottom = decision.findings[0].box
        assert left < _BLOT[2] and right > _BLOT[0] and top < _BLOT[3] and bottom > _BLOT[1], "its box is elsewhere"


class ExtractorSuite(_Suite):
    kind = "extractor"

    @pytest.fixture
    def features(self, rig: SimRig, subject: Plugin) -> Features[Any]:
        context = Context(rig.library, registry_with(subject), {subject.name: self.settings})
        return context.features(subject.name, object)

    @pytest.fixture
    def sightings(self, rig: SimRig) -> list[Sighting]:
        """Of two scenes, as the method's tracker finds them."""
        recogniser = rig.recogniser(method=self.method)
        runs = (rig.run(recogniser, episode, Request(max_views=1)) for episode in range(2))
        return [next(iter(run.state.tracks.values())).sightings[0] for run in runs]

    def test_its_features_depend_on_the_sighting_alone(
        self, features: Features[Any], sightings: list[Sighting]
    ) -> None:
        before = _pixels(sightings[0].frame)
        first, other, again = (_values(features.of(attrs.evolve(sightings[index]))) for index in (0, 1, 0))
        assert first == again, "the same sighting gave other features"
        assert first != other, "two scenes gave the same features"
        assert _pixels(sightings[0].frame) == before, "plugins share a frame; draw on a copy"

    def test_it_takes_blank_and_mono_frames(self, features: Features[Any], sightings: list[Sighting]) -> None:
        usual = attrs.astuple(features.of(sightings[0]))
        images = hasattr(features.of(sightings[0]), "intrinsics")  # these may be of any size
        for alter in (_blank, _mono):
            found = attrs.astuple(features.of(attrs.evolve(sightings[0], frame=alter(sightings[0].frame))))
            for one, other in zip(usual, found, strict=True):
                assert one.ndim < 2 + images or one.shape[-1] == other.shape[-1], "a descriptor must always be as long"

    def test_the_library_caches_what_it_gives(self, rig: SimRig, features: Features[Any]) -> None:
        """A library of meshes has no photos, and so nothing to cache."""
        for entry in [each for each in rig.library.entries if each.photos][:1]:
            photo = Frame(read_image(rig.library.folder(entry) / entry.photos[0].file))
            fresh = features.of(Sighting(photo, Viewpoint(0, entry.photos[0].angle_deg)))
            features.taught(entry)
            assert _values(features.taught(entry)[0]) == _values(fresh)


def _values(features: Any) -> list[bytes]:
    return [each.tobytes() for each in attrs.astuple(features)]
