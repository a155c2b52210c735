"""Summarises runs. Every interval is at 95%."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
import scipy  # which loads `stats` on first use, so that the workers do not wait for it
from natsort import natsorted

from nextview.base.arrays import Floats
from nextview.evaluation.runs import Run
from nextview.evaluation.scoring import EMPTY, UNKNOWN, Score

POSE_WITHIN_DEG = 20  # as in the first paper's Table III
_LEVEL = 0.95
_RESAMPLES = 2000
_BATCH = 50  # resamples in memory at once
_CONFIDENCE_BINS = 10


@attrs.frozen
class Measure:
    """A mean over units that depend only on the truth, so that any two methods' values pair up."""

    title: str
    unit: str  # "%" for a rate
    values: Callable[[Run], Sequence[float]]
    better: int = -1  # which way

    def of(self, runs: Sequence[Run]) -> Floats:
        return np.array([value for run in runs for value in self.values(run)], np.float64)


def _of_kind(run: Run, kind: str) -> list[Score]:
    return [each for each in run.scores if each.kind == kind]


def _ending(kind: str, result: str) -> Callable[[Run], list[float]]:
    return lambda run: [each.result == result for each in _of_kind(run, kind)]


def _right(kind: str) -> Callable[[Run], list[float]]:
    return _ending(kind, "right")


def _misnamed(run: Run) -> list[float]:
    return [] if any(each.inspected for each in run.scores) else [any(s.result == "wrong name" for s in run.scores)]


def _posed(run: Run) -> list[float]:
    """Round objects have no yaw to get right, and are left out."""
    return [
        each.named
        and min(error for error in (each.yaw_error_deg, each.rotation_error_deg, 360) if error is not None)
        <= POSE_WITHIN_DEG
        for each in _of_kind(run, "taught")
        if each.truth and (each.truth.pose or (each.truth.yaw_deg is not None and each.truth.symmetry != 0))
    ]


MEASURES = {
    "named": Measure("Taught objects named rightly", "%", lambda run: [s.named for s in _of_kind(run, "taught")], 1),
    "guessed": Measure("... or guessed rightly", "%", lambda run: [s.guessed for s in _of_kind(run, "taught")], 1),
    "found": Measure("Named, and not in a wrong pose", "%", _right("taught"), 1),
    "posed": Measure(f"... and within {POSE_WITHIN_DEG} degrees", "%", _posed, 1),
    "wrong_name": Measure("Episodes with a wrong name", "%", _misnamed),
    "caught": Measure("Faulty parts that fail", "%", _right("faulty"), 1),
    "escapes": Measure("Faulty parts that pass", "%", _ending("faulty", "escape")),
    "passed": Measure("Good parts that pass", "%", _right("good"), 1),
    "false_alarms": Measure("Good parts that fail", "%", _ending("good", "false alarm")),
    "views_good": Measure("Views, with a good part", "", lambda run: [len(run.views)] * len(_of_kind(run, "good"))),
    "rig_good_s": Measure("Rig time, with a good part", "s", lambda run: [run.rig_s] * len(_of_kind(run, "good"))),
    "strangers_unknown": Measure("Strangers answered unknown", "%", _right("stranger"), 1),
    "empty": Measure("Bare tables answered empty", "%", _right("empty"), 1),
    "views_taught": Measure(
        "Views, with a taught object", "", lambda run: [len(run.views)] * bool(_of_kind(run, "taught"))
    ),
    "views": Measure("Views, all episodes", "", lambda run: [len(run.views)]),
    "compute_per_view_s": Measure("Compute for a view", "s", lambda run: [run.compute_s / max(len(run.views), 1)]),
    "compute_s": Measure("Compute for an answer", "s", lambda run: [run.compute_s]),
    "rig_s": Measure("Rig time: moves and compute", "s", lambda run: [run.rig_s]),
}


def wilson(successes: float, count: int) -> tuple[float, float]:
    """The Wilson score interval of a rate."""
    low, high = scipy.stats.binomtest(round(successes), count).proportion_ci(_LEVEL, "wilson")
    return low, high


def paired_rates(first: Floats, second: Floats) -> tuple[float, float]:
    """The interval of mean(second - first) for paired 0s and 1s: Wald's, with a half added to each of the four cells.

    Unlike a bootstrap, it does not shrink to nothing when the two agree on a few episodes.
    """
    gained, lost, count = (second > first).sum(), (second < first).sum(), len(first) + 2
    spread = np.sqrt(gained + lost + 1 - (gained - lost) ** 2 / count) / count
    low, high = scipy.stats.norm.interval(_LEVEL, (gained - lost) / count, spread)
    return max(low, -1.0), min(high, 1.0)


def calibration(confidence: Floats, right: Floats) -> dict[str, Any]:
    """The expected calibration error: the mean over decisions of |accuracy - confidence| in their bin."""
    which = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    bins = [
        {"confidence": confidence[own].mean(), "accuracy": right[own].mean(), "count": int(own.sum())}
        for own in (which == each for each in np.unique(which))
    ]
    error = sum(abs(each["accuracy"] - each["confidence"]) * each["count"] for each in bins) / max(len(right), 1)
    return {"error": error if bins else None, "bins": bins}


def summary(runs: Sequence[Run]) -> dict[str, Any]:
    """One method's figures."""
    scores = [each for run in runs for each in run.scores]
    named = [each for each in scores if not each.inspected]
    stated = np.array([(each.decision.confidence, _was_right(each)) for each in named if each.decision]).reshape(-1, 2)
    return {
        "measures": {
            name: _estimate(values, measure.unit)
            for name, measure in MEASURES.items()
            if len(values := measure.of(runs))
        },
        "outcomes": dict(Counter(each.decision.outcome if each.decision else "unseen" for each in scores)),
        "errors": {
            name: {"median": np.median(errors), "p90": np.percentile(errors, 90), "count": len(errors)}
            for name in ("yaw_error_deg", "position_error_m", "rotation_error_deg")
            if (errors := [error for each in scores if (error := getattr(each, name)) is not None])
        },
        "calibration": calibration(stated[:, 0], stated[:, 1]),
        "by_views": _by_views(runs),
        "confusion": _confusion(named),
        "faults": _faults(scores),
    }


def comparison(first: Sequence[Run], second: Sequence[Run]) -> dict[str, Any]:
    """The second method less the first, on the same episodes; and for means, their ratio."""
    paired = {}
    for name, measure in MEASURES.items():
        a, b = measure.of(first), measure.of(second)
        if len(a) != len(b) or not len(a):  # the lengths differ only where objects are swapped in mid-run
            continue
        if measure.unit == "%":
            paired[name] = {"difference": _interval((b - a).mean(), paired_rates(a, b))}
            continue
        paired[name] = {"difference": _interval((b - a).mean(), _bootstrap(np.mean, b - a))}
        if np.isfinite(ratio := _bootstrap(_ratio_of_means, a, b)).all():
            paired[name]["ratio"] = _interval(b.mean() / a.mean(), ratio)
    return paired


def _estimate(values: Floats, unit: str) -> dict[str, Any]:
    bounds = wilson(values.sum(), len(values)) if unit == "%" else _bootstrap(np.mean, values)
    return _interval(values.mean(), bounds) | {"count": len(values)}


def _interval(value: float, bounds: Sequence[float] | Floats) -> dict[str, Any]:
    return {"value": round(float(value), 6), "low": round(float(bounds[0]), 6), "high": round(float(bounds[1]), 6)}


def _bootstrap(statistic: Callable[..., Any], *samples: Floats) -> Floats:
    """The percentile interval. Samples are resampled in step, and with a fixed seed, so that a report repeats."""
    if len(samples[0]) < 2:
        return np.repeat(statistic(*samples, axis=0), 2)
    with warnings.catch_warnings(action="ignore"):  # of a ratio with no denominator, which is left out
        found = scipy.stats.bootstrap(
            samples,
            statistic,
            n_resamples=_RESAMPLES,
            batch=_BATCH,
            paired=True,
            confidence_level=_LEVEL,
            method="percentile",
            random_state=0,
        )
    return np.array(found.confidence_interval)


def _ratio_of_means(first: Floats, second: Floats, axis: int) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        return second.mean(axis) / first.mean(axis)


def _was_right(score: Score) -> bool:
    """What a decision's confidence is the probability of. An undecided one speaks of its likeliest answer."""
    if score.decision and score.decision.outcome == "undecided":
        return score.leading[-1:] == (True,)
    return score.result in ("right", "wrong pose", "no pose")


def _by_views(runs: Sequence[Run]) -> dict[str, list[float]]:
    """Of taught objects, after 1, 2, ... views: the share that lead the belief, and the share named by a run's end."""
    taught = [(len(run.views), each) for run in runs for each in _of_kind(run, "taught")]
    counts = range(1, max((views for views, _ in taught), default=0) + 1)
    return {
        "leading": [float(np.mean([each.leading[:count][-1:] == (True,) for _, each in taught])) for count in counts],
        "named": [float(np.mean([each.named and views <= count for views, each in taught])) for count in counts],
    }


def _confusion(scores: Sequence[Score]) -> dict[str, Any]:
    """As in the first paper: a row is a true object's mean final belief. `answers` counts what was decided."""
    grouped = defaultdict(list)
    for each in scores:
        if each.kind != "nothing":
            grouped[EMPTY if each.truth is None else each.truth.object or UNKNOWN].append(each)
    rows = {}
    for truth in natsorted(grouped, lambda label: (label in (UNKNOWN, EMPTY), label)):
        own, belief = grouped[truth], Counter[str]()
        for each in own:
            belief.update(each.belief)
        answers = Counter(s.decision.object or f" {s.decision.outcome}" if s.decision else " unseen" for s in own)
        mean = {answer: round(total / len(own), 6) for answer, total in belief.items()}
        rows[truth] = {"count": len(own), "belief": mean, "answers": dict(answers)}
    diagonal = [row["belief"].get(truth, 0.0) for truth, row in rows.items() if truth not in (UNKNOWN, EMPTY)]  # type: ignore[attr-defined]
    return {"diagonal_sum": round(sum(diagonal), 4), "objects": len(diagonal), "rows": rows}


def _faults(scores: Sequence[Score]) -> dict[str, dict[str, int]]:
    """For each kind of fault in the truth, how many parts got each verdict."""
    verdicts = defaultdict[str, Counter[str]](Counter)
    for each in (each for each in scores if each.kind == "faulty" and each.decision):
        verdicts[each.fault][str(each.decision and each.decision.verdict)] += 1
    return {fault: dict(verdicts[fault]) for fault in natsorted(verdicts)}
