import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextview.evaluation import statistics


@given(st.integers(0, 200), st.integers(1, 200))
def test_a_rates_interval_ends_where_the_score_test_rejects(successes, failures):
    count = successes + failures
    for end in statistics.wilson(successes, count):
        assert (successes / count - end) ** 2 == pytest.approx(1.959964**2 * end * (1 - end) / count, abs=1e-6)


def test_the_paired_interval_covers_the_true_difference_nineteen_times_in_twenty():
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        hardness = rng.random(80)
        low, high = statistics.paired_rates(hardness + rng.normal(0, 0.02, 80) < 0.8, hardness < 0.9)
        covered.append(low <= 0.1 <= high)
    assert 0.93 < np.mean(covered) < 0.99


def test_agreeing_on_a_few_episodes_does_not_prove_two_methods_equal():
    low, high = statistics.paired_rates(np.ones(10), np.ones(10))
    assert low < -0.1 < 0.1 < high


def test_calibration_error_weighs_each_bins_gap_by_its_size():
    confidence, right = np.array([1.0] * 6 + [0.55] * 2), np.array([1, 1, 1, 0, 0, 0, 1, 0])
    assert statistics.calibration(confidence, right)["error"] == pytest.approx(6 / 8 * 0.5 + 2 / 8 * 0.05)
