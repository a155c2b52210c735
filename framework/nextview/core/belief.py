"""Hypotheses, and Bayes' rule over them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from nextview.base.arrays import Bools, Floats, Ints, wrap_deg
from nextview.core.messages import Outcome, PoseQuality, TrackState
from nextview.core.views import Sighting

UNKNOWN, EMPTY = -1, -2  # in `Hypotheses.objects`; they also index the end of `Belief.answers`


@attrs.frozen(eq=False)
class Hypotheses:
    """A table with one row for each thing that a track may be."""

    names: tuple[str, ...]
    objects: Ints  # (H,) index into names, or UNKNOWN or EMPTY
    yaw_deg: Floats  # (H,) NaN where a row has none
    log_prior: Floats  # (H,) up to a constant
    entries: Ints | None = None  # (H,) index into the library's entries, where resting poses are told apart
    symmetry: Ints | None = None  # (H,) how many times a turn the object looks the same; 0 if round
    poses: Floats | None = None  # (H, 4, 4) world from object; NaN in a row that stands for all of its other poses
    qualities: Mapping[int, PoseQuality] | None = None  # by row, for those with poses

    @classmethod
    def grid(cls, names: Sequence[str], yaws_deg: Sequence[float] = (np.nan,)) -> "Hypotheses":
        """Each object at each yaw, all equally likely. Rows reshape to (objects, yaws)."""
        objects = np.repeat(np.arange(len(names)), len(yaws_deg))
        yaws = np.tile(np.asarray(yaws_deg, np.float64), len(names))
        return cls(tuple(names), objects, yaws, np.zeros(len(objects)))

    def __len__(self) -> int:
        return len(self.objects)


@attrs.frozen
class Verdict:
    """The likeliest answer."""

    outcome: Outcome  # never "undecided"
    object: str | None
    confidence: float
    hypothesis: int  # the likeliest row with that answer


@attrs.frozen(eq=False)
class Belief:
    hypotheses: Hypotheses
    log_p: Floats  # (H,) normalised

    @classmethod
    def start(
        cls, hypotheses: Hypotheses, prior: Mapping[str, float] | None = None, max_error: float = 0.01
    ) -> "Belief":
        """The belief before any view.

        A user's prior may supply at most half of the log-odds that an answer needs. The views must supply
        the rest, so an unexpected object is found later, but is never hidden.
        """
        flat = cls(hypotheses, np.zeros(len(hypotheses))).updated(hypotheses.log_prior)
        if not prior or not any(prior.values()):
            return flat
        given = np.array([prior.get(name, np.nan) for name in hypotheses.names] + [np.nan, np.nan])
        others, base = np.isnan(given), np.maximum(flat.answers, 1e-300)
        ratio = np.where(others, max(1 - np.nansum(given), 0) / max(base[others].sum(), 1e-9), given / base)
        weights = np.clip(ratio / ratio.max(), np.sqrt(max_error / (1 - max_error)), 1)
        return flat.updated(np.log(weights)[hypotheses.objects])

    def updated(self, log_likelihood: Floats) -> "Belief":
        """Bayes' rule: P(h | z) = P(z | h) P(h) / sum over h' of P(z | h') P(h')."""
        joint = self.log_p + log_likelihood
        joint -= joint.max()
        return Belief(self.hypotheses, joint - np.log(np.exp(joint).sum()))

    @cached_property
    def p(self) -> Floats:
        """(H,) probabilities."""
        return np.exp(self.log_p)

    @cached_property
    def answers(self) -> Floats:
        """(objects + 2,) P(o) = sum over poses of P(o, pose); then EMPTY and UNKNOWN."""
        count = len(self.hypotheses.names) + 2
        return np.minimum(np.bincount(self.hypotheses.objects % count, self.p, count), 1.0)

    @cached_property
    def _poseless(self) -> Bools:
        """(H,) in a table of poses, the rows without one."""
        poses = self.hypotheses.poses
        return np.zeros(len(self.log_p), bool) if poses is None else np.isnan(poses[:, 0, 0])

    def top(self, count: int = 5) -> dict[str, float]:
        """The most likely objects, best first."""
        order = np.argsort(-self.answers[:EMPTY], kind="stable")[:count]
        return {self.hypotheses.names[index]: round(float(self.answers[index]), 6) for index in order}

    def verdict(self, hypothesis: int | None = None) -> Verdict:
        """The likeliest answer, or the answer that a given row stands for."""
        objects = self.hypotheses.objects
        if hypothesis is None:
            rows = np.flatnonzero(objects % len(self.answers) == self.answers.argmax())
            hypothesis = int(rows[np.lexsort((-self.log_p[rows], self._poseless[rows]))[0]])
        answer = int(objects[hypothesis])
        confidence = float(self.answers[answer])
        if answer < 0:
            return Verdict("unknown" if answer == UNKNOWN else "empty", None, confidence, hypothesis)
        return Verdict("identified", self.hypotheses.names[answer], confidence, hypothesis)

    def leader(self) -> Verdict | None:
        """The likeliest object, however unlikely; None if the table has no row for any."""
        objects = self.hypotheses.objects
        rows = np.flatnonzero(objects >= 0)
        if not len(rows):
            return None
        return self.verdict(
            int(rows[np.lexsort((self.log_p[rows], ~self._poseless[rows], self.answers[objects[rows]]))[-1]])
        )

    def rows_like(self, hypothesis: int) -> Ints:
        """The rows with the same object, in the same resting pose."""
        table = self.hypotheses
        column = table.objects if table.entries is None else table.entries
        return np.flatnonzero(column == column[hypothesis])

    def yaw_errors_deg(self, hypothesis: int, rows: Ints) -> Floats:
        """How far each row's yaw is from one hypothesis's, up to the object's symmetry."""
        table = self.hypotheses
        symmetry = 1 if table.symmetry is None else table.symmetry[hypothesis]
        if symmetry == 0 or np.isnan(table.yaw_deg[hypothesis]):
            return np.zeros(len(rows))
        return wrap_deg(table.yaw_deg[rows] - table.yaw_deg[hypothesis], 360 / symmetry)

    def error(self, yaw_tolerance_deg: float | None = None) -> float:
        """The chance that the likeliest answer is wrong, counting a wrong yaw or pose if there is a tolerance."""
        verdict = self.verdict()
        if yaw_tolerance_deg is None or verdict.object is None:
            return 1 - verdict.confidence
        rows = self.rows_like(verdict.hypothesis)
        near = np.abs(self.yaw_errors_deg(verdict.hypothesis, rows)) <= yaw_tolerance_deg
        return 1 - float(self.p[rows[(near & ~self._poseless[rows]) | (yaw_tolerance_deg >= 180)]].sum())


@attrs.define(eq=False)
class Track:
    """One object in the scene, followed across views."""

    id: int
    belief: Belief
    sightings: list[Sighting] = attrs.Factory(list)  # those already in the belief
    state: TrackState = "seen"
    memory: dict[Any, Any] = attrs.Factory(dict)  # for plugins; cleared when the sightings are scored again
    prior: Belief = attrs.Factory(lambda track: track.belief, takes_self=True)  # before any sighting
    sure_views: int = 0  # how many of the latest sightings in a row left the name sure

    @property
    def decided(self) -> bool:
        return self.state in ("of interest", "other")

    @property
    def position_m(self) -> Floats | None:
        """(3,) the middle of the points seen, for a track that has any."""
        clouds = [each.region.points_m for each in self.sightings if each.region.points_m is not None]
        return np.mean([cloud.mean(0) for cloud in clouds], 0, np.float64) if clouds else None
