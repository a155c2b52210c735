"""What every tracker, extractor, likelihood, planner and refiner must do. Subclass a suite under a name with Test:

class TestMyPlanner(PlannerSuite):
    plugin = Plugin("planner", "mine", MyPlanner, MySettings)

The plugin runs in the real loop, which checks the type, shape and range of all that it returns.
"""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
import numpy as np
import pytest

from nextview.base.arrays import wrap_deg
from nextview.base.images import read_image
from nextview.core.contracts import Decide, Move, State
from nextview.core.messages import Request
from nextview.core.views import Frame, Sighting, Viewpoint
from nextview.pipeline.search import Recogniser
from nextview.plugin.context import Context, Features
from nextview.plugin.method import MethodChoice
from nextview.plugin.registry import Kind, Plugin, Registry
from nextview.testing.simulated import SimRig, registry_with

_SHORT = Request(max_views=3)
_NEAR_DEG = 30.0
_NEAR_M = 0.05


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
    @pytest.fixture
    def recogniser(self, rig: SimRig, subject: Plugin) -> Recogniser:
        return rig.recogniser(subject, self.method, **self.settings)

    def test_a_run_does_not_depend_on_the_runs_before_it(self, rig: SimRig, recogniser: Recogniser) -> None:
        first, _, again = (
            [json.dumps(attrs.asdict(attrs.evolve(each, compute_s=0)), allow_nan=False) for each in run.decisions]
            for run in (rig.run(recogniser, episode, _SHORT) for episode in (0, 1, 0))
        )
        assert again == first, "keep a run's data in state.memory or track.memory, and seed any random numbers"

    def test_it_takes_mono_frames_and_leaves_them_as_they_were(self, rig: SimRig, recogniser: Recogniser) -> None:
        given = []

        def noted(frame: Frame) -> Frame:
            given.append((mono := _mono(frame), _pixels(mono)))
            return mono

        rig.run(recogniser, 0, _SHORT, alter=noted)
        assert all(_pixels(frame) == before for frame, before in given), "plugins share a frame; draw on a copy"

    def test_blank_frames_name_no_object(self, rig: SimRig, recogniser: Recogniser) -> None:
        assert not [each.object for each in rig.run(recogniser, 0, _SHORT, alter=_blank).decisions if each.object]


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


class LikelihoodSuite(_PartSuite):
    kind = "likelihood"
    method: ClassVar[str | MethodChoice] = MethodChoice("default", {"planner": {"name": "sweep"}})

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
                    apart_m = (np.subtract(each["pose"], decision.pose)[:3, 3] for each in same)
                    near.append(any(np.linalg.norm(each) < _NEAR_M for each in apart_m))
                elif same and decision.yaw_deg is not None and same[0]["symmetry"]:
                    error_deg = wrap_deg(decision.yaw_deg - same[0]["yaw_deg"], 360 / same[0]["symmetry"])
                    near.append(bool(abs(error_deg) < _NEAR_DEG))
        assert near, "it gave no yaw and no pose"
        assert np.mean(near) >= 0.5, "most of its poses are far from the truth"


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
        for alter in (_blank, _mono):
            found = attrs.astuple(features.of(attrs.evolve(sightings[0], frame=alter(sightings[0].frame))))
            for one, other in zip(usual, found, strict=True):
                assert one.ndim < 2 or one.shape[-1] == other.shape[-1], "a descriptor must always be as long"

    def test_the_library_caches_what_it_gives(self, rig: SimRig, features: Features[Any]) -> None:
        """A library of meshes has no photos, and so nothing to cache."""
        for entry in [each for each in rig.library.entries if each.photos][:1]:
            photo = Frame(read_image(rig.library.folder(entry) / entry.photos[0].file))
            fresh = features.of(Sighting(photo, Viewpoint(0, entry.photos[0].angle_deg)))
            features.taught(entry)
            assert _values(features.taught(entry)[0]) == _values(fresh)


def _values(features: Any) -> list[bytes]:
    return [each.tobytes() for each in attrs.astuple(features)]
