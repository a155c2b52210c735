import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nextview
from nextview import MethodChoice, NextviewError
from nextview_drivers.sim import Sim, SimSettings, Turntable
from nextview_plugins.planners.greedy import greedy, information
from nextview_plugins.planners.pomdp import solve
from support.planning import decoy_table, episode_costs, far_side_table
from support.tables import SHAPES, body, laid, lessons


def random_table(seed, hypotheses, views, outcomes):
    rng = np.random.default_rng(seed)
    likelihood = rng.dirichlet(np.full(outcomes, 0.7), (hypotheses, views))
    return likelihood, rng.uniform(0.5, 4, (views, views)), 40 * (1 - np.eye(hypotheses))


def exact_values(likelihood, move_cost, decision_cost, grid):
    """Eq. 2 for two hypotheses, by value iteration: (V, G) the cost of deciding or of each next view, less its move."""
    beliefs = np.stack([grid, 1 - grid])
    stop, joint = (decision_cost @ beliefs).min(0), beliefs[:, None, None] * likelihood[..., None]
    values, chance = np.tile(stop, (len(move_cost), 1)), joint.sum(0)
    for _ in range(60):
        looks = np.array(
            [
                (p * np.interp(first / p, grid, value)).sum(0)
                for p, first, value in zip(chance, joint[0], values, strict=True)
            ]
        )
        values = np.minimum(stop, (move_cost[..., None] + looks).min(1))
    return stop, looks, values


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_with_two_hypotheses_its_actions_are_as_good_as_exact_value_iterations(seed):
    tables, grid = random_table(seed, 2, 4, 3), np.linspace(0, 1, 401)
    policy, (stop, looks, values) = solve(*tables), exact_values(*tables, grid)
    for at in range(20, 400, 40):
        for here in range(4):
            action = policy([grid[at], 1 - grid[at]], here)
            assert (stop[at] if action >= 4 else tables[1][here, action] + looks[action, at]) < 1.03 * values[
                here, at
            ] + 0.02


@pytest.mark.parametrize("tables", [far_side_table(), decoy_table()], ids=["far side", "decoys"])
def test_it_makes_the_long_move_that_greedy_puts_off(tables):
    tuned = min(
        episode_costs(greedy(*tables, threshold), *tables, 200).mean() for threshold in (0.9, 0.97, 0.998, 0.9995)
    )
    assert episode_costs(solve(*tables), *tables, 200).mean() <= 0.7 * tuned


def test_on_the_papers_own_table_it_is_no_worse_than_tuned_greedy(data):
    with np.load(data / "penn" / "planning.npz") as arrays:
        tables = [arrays[key] for key in ("likelihood", "move_cost", "decision_cost")]
    gains = episode_costs(greedy(*tables), *tables, 440) - episode_costs(solve(*tables), *tables, 440)
    assert gains.mean() > -2 * gains.std() / np.sqrt(len(gains))


@settings(max_examples=5)
@given(st.integers(1, 4), st.integers(1, 4), st.integers(1, 3), st.integers(0, 15))
def test_it_keeps_to_the_allowed_viewpoints_at_any_size(hypotheses, views, outcomes, flags):
    allowed = (flags >> np.arange(views)) % 2 == 1
    action = solve(*random_table(flags, hypotheses, views, outcomes))(np.full(hypotheses, 1 / hypotheses), 0, allowed)
    assert isinstance(action, int)
    assert views <= action < views + hypotheses or allowed[action]


def test_it_decides_by_least_expected_cost_and_not_by_the_largest_probability():
    policy = solve(np.ones((2, 1, 1)), [[0.0]], [[0, 100], [1, 0]])
    assert policy([0.9, 0.1], 0) == 1 + 1


def test_certain_outcomes_and_unreachable_viewpoints_are_ordinary():
    likelihood = np.array([[[0.5, 0.5], [1, 0], [1, 0]], [[0.5, 0.5], [0, 1], [0, 1]]])
    policy = solve(likelihood, [[1, np.inf, 5], [1, 1, 1], [1, 1, 1]], 50 * (1 - np.eye(2)))
    assert (policy([0.5, 0.5], 0), policy([0, 1], 2)) == (2, 3 + 1)


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ((np.ones((2, 3, 1)), np.ones((2, 2)), np.eye(2)), "shapes"),
        ((np.ones((2, 1, 2)), np.ones((1, 1)), np.eye(2)), "add up to 1"),
        ((np.ones((2, 1, 1)), [[np.nan]], np.eye(2)), "NaN"),
        ((np.broadcast_to(0.0, (1000, 1000, 1000)), np.ones((1000, 1000)), np.eye(1000)), "limits"),
    ],
)
def test_bad_tables_are_refused(tables, cause):
    with pytest.raises(NextviewError, match=cause):
        solve(*tables)


def test_information_is_zero_for_a_useless_view_and_the_entropy_for_a_perfect_one():
    likelihood = np.array([[[0.3, 0.7], [1, 0]], [[0.3, 0.7], [0, 1]]])
    assert information(likelihood)(np.array([0.5, 0.5])) == pytest.approx([0, np.log(2)], abs=1e-6)


@pytest.fixture(scope="module")
def turntable(tmp_path_factory):
    settings = SimSettings(count=3, strangers=0, occluders=0, real_time=False, teaching_step_deg=40)
    return settings, nextview.teach(tmp_path_factory.mktemp("library"), *Turntable(settings).lessons()).library


@pytest.mark.parametrize("method", ["default", "binary-b"])
def test_it_plans_on_a_turntable_with_a_likelihoods_own_model_or_a_learnt_one(turntable, method):
    settings, library = turntable
    camera, choice = Sim(settings, nextview.DriverContext("sim")), MethodChoice(method, {"planner": {"name": "pomdp"}})
    request, events = nextview.Request(max_error=1e-6, max_views=3), []
    [decision] = nextview.identify(library, nextview.Rig("sim", camera), choice, request, events.append)
    assert "cheapest plan" in events[0].beliefs[0].why
    assert len(set(decision.views)) == len(decision.views) > 1


def test_a_learnt_model_expects_each_object_to_be_recognised_and_is_cached(turntable):
    settings, library = turntable
    episode, choice = Turntable(settings).episode(0), MethodChoice("binary-b", {"planner": {"name": "greedy"}})
    search = nextview.Recogniser(library, choice).search(episode.setup, nextview.Request(max_error=1e-6))
    viewpoint, files = search.begin().move, {path: path.stat().st_mtime_ns for path in library.path.rglob("*.npz")}
    search.observe(episode.capture(viewpoint), viewpoint)
    model = search.state.observation_model(search.state.tracks[0])
    assert np.allclose(model.probability.sum(2), 1)
    assert model.probability[0, :, :3].mean(0).argmax() == 0
    nextview.Recogniser(library, choice)
    assert files == {path: path.stat().st_mtime_ns for path in library.path.rglob("*.npz")}


class Height:
    """A likelihood with no observation model, which tells objects by how tall they are."""

    def __init__(self, settings, context):
        self._names = context.library.names

    def hypotheses(self, state):
        return nextview.Hypotheses.grid(self._names)

    def score(self, sighting, track, state):
        heights = np.array([SHAPES[name].vertices[:, 2].max() for name in self._names])
        return -20 * np.abs(heights - sighting.region.points_m[:, 2].max())


def test_a_model_is_learnt_from_meshes_too(tmp_path):
    library, episode = nextview.teach(tmp_path, *lessons("tin", "box")).library, laid(body("box"))
    choice = MethodChoice("tree-pomdp", {"likelihood": {"name": "height"}, "planner": {"name": "greedy"}})
    registry = nextview.Registry.installed(nextview.Plugin("likelihood", "height", Height))
    search = nextview.Recogniser(library, choice, registry=registry).search(episode.setup, nextview.Request())
    viewpoint = search.begin().move
    assert search.observe(episode.capture(viewpoint), viewpoint).move is not None
    model = search.state.observation_model(search.state.tracks[0])
    assert model.probability[0, :, 0].min() > 0.9
    assert model.probability[1, :, 1].min() > 0.9
