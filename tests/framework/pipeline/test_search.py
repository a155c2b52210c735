"""When a run stops, what it then says, and the optional protocols that change how it goes."""

import shutil

import numpy as np
import pytest

from nextview import Guess, Library, Recogniser, workers
from support.scripted import Onward, registry, scripted, steps

NEVER = -50


@pytest.fixture
def build(two_cans):
    return lambda *parts, **named: Recogniser(two_cans, "scripted", registry=registry(*parts, **named))


def test_an_undecided_decision_has_no_object_but_guesses_the_likeliest(build):
    [decision] = steps(build(scripted(*np.log([0.1, 0.1, 0.1, 0.3, 0.4 - 1e-3]))), max_views=1)[-1].decisions
    assert (decision.outcome, decision.object, decision.yaw_deg) == ("undecided", None, None)
    assert decision.guess == Guess("peas", pytest.approx(0.4, abs=1e-3), 180)


def test_the_guess_is_an_object_even_when_a_stranger_is_likelier(build):
    [decision] = steps(build(scripted(1, 0, 0, 0, 3)), max_views=1)[-1].decisions
    assert (decision.outcome, decision.guess.object) == ("undecided", "beans")
    assert decision.guess.confidence < 0.2 < decision.confidence


@pytest.mark.parametrize("scores", [(20, 0, 0, 0, 0), (0, 0, 0, 0, 20)])
def test_an_answer_has_no_guess(build, scores):
    [step] = steps(build(scripted(*scores), yaw_tolerance_deg=15))
    assert step.decisions[0].outcome != "undecided"
    assert step.decisions[0].guess is None


def test_a_run_goes_on_for_the_yaw_once_the_name_is_sure(build):
    taken = steps(build(scripted(0, -2, NEVER, NEVER, NEVER), yaw_tolerance_deg=15))
    assert len(taken) == 3  # 2 nats a view, and 1 in 100 takes 4.6
    assert (taken[-1].decisions[0].object, taken[-1].decisions[0].yaw_deg) == ("beans", 0)


@pytest.mark.parametrize(
    ("method", "asked", "answer", "views"),
    [
        (15, None, ("identified", None), 4),  # a few more views, and then the name alone
        (15, 15, ("undecided", None), 12),
        (15, 180, ("identified", 0), 1),
        (None, None, ("identified", 0), 1),  # a method that promises nothing of its yaw
    ],
)
def test_a_yaw_that_cannot_be_made_sure(build, method, asked, answer, views):
    taken = steps(build(scripted(0, 0, NEVER, NEVER, NEVER), yaw_tolerance_deg=method), yaw_tolerance_deg=asked)
    assert (taken[-1].decisions[0].outcome, taken[-1].decisions[0].yaw_deg) == answer
    assert len(taken) == views


def test_a_state_tells_a_sure_name_from_a_sure_yaw_and_from_time_to_stop(build):
    said = []

    class Noting(Onward):
        def plan(self, state):
            said.extend((state.answered(each), state.posed(each), state.sure(each)) for each in state.undecided)
            return super().plan(state)

    steps(build(scripted(0, 0, -3, -3, -3), planner=Noting, yaw_tolerance_deg=15))
    assert said == [(False, False, False), *[(True, False, False)] * 3, (True, False, True)]


@pytest.mark.parametrize(("cumulative", "nats"), [(True, 1), (False, 3)])
def test_a_cumulative_likelihoods_scores_replace_its_earlier_ones(build, cumulative, nats):
    beliefs = steps(build(scripted(1, 1, 0, 0, 0, cumulative=cumulative)), max_views=3)[-1].beliefs[0].objects
    assert np.log(beliefs["beans"] / beliefs["peas"]) == pytest.approx(nats, abs=1e-3)


@pytest.mark.parametrize(("cumulative", "earlier"), [(True, [0, 1, 2]), (False, [0, 0, 1, 0, 1, 2])])
def test_only_a_likelihood_that_is_not_cumulative_scores_old_sightings_against_a_new_table(build, cumulative, earlier):
    scored = []

    def score(self, sighting, track, state):
        scored.append(len(track.sightings))
        return np.zeros(5)

    steps(build(scripted(cumulative=cumulative, score=score, propose=lambda self, *_: self.table)), max_views=3)
    assert scored == earlier


@pytest.mark.parametrize(
    ("anticipating", "predicting", "learnt"), [(True, False, True), (False, False, False), (True, True, False)]
)
def test_an_observation_model_is_learnt_at_the_start_only_if_it_will_be_missed(
    tmp_path, two_cans, anticipating, predicting, learnt
):
    scored = []
    members = {"score": lambda *_: scored.append(1) or np.zeros(5)} | (
        {"observation_model": print} if predicting else {}
    )
    planner = type("Planner", (Onward,), {"needs_observation_model": anticipating})
    with workers(jobs=1):
        uncached = Library.open(shutil.copytree(two_cans.path, tmp_path / "library"))
        Recogniser(uncached, "scripted", registry=registry(scripted(**members), planner=planner))
    assert bool(scored) == learnt
