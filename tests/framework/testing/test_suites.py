"""The suites fail plugins that have the usual mistakes."""

import itertools

import attrs
import numpy as np
import pytest

from nextview import Cells, Estimate, Move, Plugin, Region
from nextview.starters import extractor, likelihood, matcher, planner
from nextview.testing import ExtractorSuite, LikelihoodSuite, MatcherSuite, PlannerSuite, RefinerSuite, TrackerSuite

pytest_plugins = ["nextview.testing.fixtures"]


class Bare:
    def __init__(self, settings, context):
        self.count = itertools.count()


class Forgetful(Bare):
    def locate(self, frame, viewpoint, state):
        return [Region(next(self.count))]


class Scribbling(Bare):
    def locate(self, frame, viewpoint, state):
        frame.colour[0] = 0
        return [Region(0)]


class Restless(Bare):
    def plan(self, state):
        left = np.flatnonzero(state.allowed)
        return Move(state.setup.layout.viewpoints[left[0]], "on") if len(left) else None


class Meddling(planner.Spread):
    def plan(self, state):
        state.tracks[0].belief.log_p[0] -= 1
        return super().plan(state)


class Drifting(Bare):
    def refine(self, track, hypothesis, state):
        return Estimate(float(next(self.count)))


class Mirrored(Bare):
    def refine(self, track, hypothesis, state):
        return Estimate(np.nan_to_num(track.belief.hypotheses.yaw_deg[hypothesis]) + 90)


class Reversed(likelihood.KeypointCounts):
    def score(self, sighting, track, state):
        return -super().score(sighting, track, state)


class Constant(extractor.ColourCells):
    def extract(self, sighting):
        return Cells(np.ones((2, 2, 2), np.float32))


@pytest.mark.parametrize(
    ("suite", "factory", "settings", "test", "complaint"),
    [
        (TrackerSuite, Forgetful, None, "an_object_keeps_its_track_from_view_to_view", "earlier track number"),
        (TrackerSuite, Scribbling, None, "it_takes_mono_frames_and_leaves_them_as_they_were", "on a copy"),
        (PlannerSuite, Restless, None, "it_stops_once_the_answer_is_plain", "every view"),
        (PlannerSuite, Meddling, planner.Settings, "it_only_reads_the_beliefs", "changed a belief"),
        (RefinerSuite, Drifting, None, "a_run_does_not_depend_on_the_runs_before_it", "state.memory"),
        (RefinerSuite, Mirrored, None, "its_pose_is_near_the_true_one", "far from the truth"),
        (LikelihoodSuite, Reversed, likelihood.Settings, "clear_views_raise_the_belief_in_the_right_object", "sign"),
    ],
)
def test_a_suite_says_what_is_wrong(sim_rig, suite, factory, settings, test, complaint):
    plugin = Plugin(suite.kind, "faulty", factory, *[settings] * bool(settings))
    with pytest.raises(Exception, match=complaint):
        getattr(suite(), f"test_{test}")(sim_rig, sim_rig.recogniser(plugin, suite.method))


class TestTheStarterMatcher(MatcherSuite):
    plugin = Plugin("matcher", "starter", matcher.Similarity, matcher.Settings)

    @pytest.mark.parametrize(
        ("spoil", "complaint"),
        [
            (lambda match: {"entry": (match.entry + 1) % 4}, "another object"),
            (lambda match: {"shows_deg": match.shows_deg + 90}, "shows_deg"),
            (lambda match: {"box": tuple(np.multiply(match.box, (1, 0.6, 1, 0.6)))}, "whole object"),
        ],
    )
    def test_the_suite_says_what_is_wrong_with_a_spoilt_one(self, sim_rig, spoil, complaint):
        class Spoilt(matcher.Similarity):
            def match(self, sighting, state):
                return [attrs.evolve(each, **spoil(each)) for each in super().match(sighting, state)]

        recogniser = sim_rig.recogniser(attrs.evolve(self.plugin, factory=Spoilt))
        with pytest.raises(AssertionError, match=complaint):
            self.test_its_best_match_is_the_object_as_it_lies(sim_rig, recogniser)


class TestAnExtractorThatIgnoresTheFrame(ExtractorSuite):
    plugin = Plugin("extractor", "constant", Constant, extractor.Settings)

    def test_its_features_depend_on_the_sighting_alone(self, features, sightings):
        with pytest.raises(AssertionError, match="two scenes gave the same"):
            super().test_its_features_depend_on_the_sighting_alone(features, sightings)


def test_a_setting_needs_a_meaning():
    undocumented = attrs.make_class("Settings", {"gain": attrs.field(default=1.0, type=float)})
    with pytest.raises(AssertionError, match="declare gain"):
        PlannerSuite().test_its_settings_are_documented_and_can_be_written_in_a_config(
            Plugin("planner", "faulty", Restless, undocumented)
        )
