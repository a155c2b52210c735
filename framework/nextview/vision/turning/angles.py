"""The table's angle in each frame of a film, or in each of some counted photos.

Corners give the direction, and the angles to within a scale. A repeat of the first frames gives that scale exactly,
once the corners have told which repeat is the full turn.
"""

from collections.abc import Sequence

import attrs
import numpy as np

from nextview.base.arrays import Bools, Floats, Ints
from nextview.base.errors import NextviewError
from nextview.vision.turning.bundle import Bundle, Lap
from nextview.vision.turning.footage import Footage
from nextview.vision.turning.repeats import Repeat, find_repeats, wrap_round
from nextview.vision.turning.tracks import Tracks, follow

NO_YAW_DEG = 180.0  # the standard deviation of angles that are only assumed

_NOISE = 2.5  # grey levels: frames that are no further apart show the same
_NEARLY_ROUND = 0.25  # of the contrast: as far apart as a round object's wobble puts them
_MARKED = 5.0  # a vote this clear comes from marks on the surface, and not from a wobble
_STILL, _STARTED = 0.06, 0.15  # of the distance between unlike frames
_HIDDEN = 0.35  # of a crop: with more under a hand, a frame tells nothing
_FAR_APART = 0.55  # of the usual distance: steps this large need a tracker's leeway
_UNRELATED = 0.8  # of the same: steps this large may be any
_KNOTS = 90  # frames that get an angle of their own in the fit
_DENSE = 8  # corners
_SURE_VOTE = 2.5  # standard deviations by which the corners must favour one direction
_SURE_SENSE = 0.25  # true directions gave 0.45 or more, and their mirror images as much below 0
_LAP_DEG = 250, 580  # what the corners made of true turns lay well within these, and of half turns below them
_LEAST_COUNTED_LAP_DEG = 280  # of photos 20 degrees apart, half turns came to 270 at most, and few full ones to less
_SURE_ODDS = 20.0  # for one repeat against the next likeliest
_SHORT_DEG = 15.0  # by how much a film may fall short of a turn
_OVERLAP = 1.08  # turns, by the corners, before a film that goes on may close
_EXACT = 0.2  # the mismatch of photos that show the same side
_WIDER = 1.25  # how much more the last photo may differ from the first than any does from the next
_RIGID = 0.01  # a pixel: corners that miss by more were often mistaken for each other
# An open turn's fit is too sure of its scale. With these, 28 objects' arcs were within 3 of their `sd_deg`.
_OPEN_WIDER, _OPEN_SCALE_SD = 2.0, 0.02
_UNEVEN_DEG = 12.0  # photos that stray less from an even turn are taken for one


class Unsure(NextviewError):
    """The pictures do not tell their angles. The message goes on from the name of their file or folder."""


@attrs.frozen(eq=False)
class Turn:
    angles_deg: Floats  # anticlockwise from the first frame, and not wrapped
    sd_deg: Floats = attrs.Factory(lambda self: np.zeros(len(self.angles_deg)), takes_self=True)  # of each
    unclosed: str | None = None  # why no full turn confirms their scale, if none does

    @property
    def doubt_deg(self) -> float:
        return float(self.sd_deg.max())


def turn_of_film(footage: Footage, times_s: Floats, ongoing: bool = False) -> Turn | None:
    """None if the object is round, or never turns. A film that is `ongoing` may be left unclosed."""
    usable = np.flatnonzero(footage.covered.mean((1, 2)) < _HIDDEN)
    if len(usable) < len(times_s) / 2 or footage.hands.all():
        raise Unsure("has a hand in most frames; keep it out of sight, or use a table that turns by itself")
    if _spread(footage, usable) < _NOISE:
        return None
    frames = _changing(footage, usable)
    distances = footage.distances[np.ix_(frames, frames)]
    far_apart = np.median(distances.diagonal(1)) > _FAR_APART * np.median(distances)
    tracks = follow(footage.crops[frames], footage.covered[frames], far_apart)
    steps_s, paused = np.diff(times_s[frames]), _pauses(times_s[frames], tracks)
    clock = np.append(0, np.cumsum(np.where(paused, np.median(steps_s), steps_s)))
    fit = _Fit.of(tracks, clock, 2 if far_apart else 3)
    if footage.wandering and not (fit and fit.bundle.elevation_rad > np.radians(60)):  # a platter may fill that view
        raise Unsure("was filmed by a camera that moves; stand the camera still, and turn the object")
    if _spread(footage, usable) < _NEARLY_ROUND * footage.contrast and not (fit and fit.vote > _MARKED):
        return None
    if fit is None:
        raise Unsure(
            "does not show which way the table turns; film upright and closer, turn more slowly, "
            "or stick a few marks on the platter"
        )
    repeats = find_repeats(distances)
    wrap = wrap_round(distances, max(round(len(frames) * _SHORT_DEG / 360), 1))
    if ongoing:  # the likeliest repeat at the very end may be bettered by the next frames
        far_enough = fit.degrees(np.array([len(frames) - 1]))[0] > _OVERLAP * 360
        repeats = [repeat for repeat in repeats if far_enough and repeat.later[0] < len(frames) - 3]
    elif wrap and not any(repeat.later[0] > 0.93 * len(frames) for repeat in repeats):
        repeats.append(wrap)
    unclosed, least_deg = None, 0.0
    try:
        least_deg = fit.close(fit.full_turn(repeats, "film on until the first side has passed the camera again"))
    except Unsure as error:
        if not ongoing:
            raise
        unclosed = str(error)
    among = np.interp(times_s, times_s[frames], np.arange(len(frames)))
    among = np.where(np.append(paused, False)[among.astype(int)], np.floor(among), among)
    angles_deg, sd_deg = fit.degrees(among), fit.sd_deg(among)
    sd_deg *= max(1, least_deg / sd_deg.max())
    if unclosed:
        sd_deg = np.hypot(_OPEN_WIDER * sd_deg, _OPEN_SCALE_SD * angles_deg)
    return Turn(fit.direction * angles_deg, sd_deg, unclosed)


def turn_of_photos(footage: Footage) -> Turn:
    """Of photos that were taken in order, and probably at even steps."""
    distances, count = footage.distances, len(footage.distances)
    order, steps = np.arange(count), distances.diagonal(1)
    spread = _spread(footage, order)
    # Where the photos in reverse look the same, the direction changes nothing.
    if count < 3 or distances[order, -order].max() < _NOISE or spread < _NOISE:
        return Turn(order * 360 / count)
    fit = _Fit.of(follow(footage.crops, footage.covered, far_apart=True), order.astype(float), 2)
    # A row of ribs can seem to go backwards, as a wheel's spokes do. Then the corners fit badly, and a photo is hardly
    # more like the next than like any other.
    if fit is None or (not fit.is_rigid and np.median(steps) > _UNRELATED * np.median(distances)):
        if fit is None and spread < _NEARLY_ROUND * footage.contrast:
            return Turn(order * 360 / count, np.full(count, NO_YAW_DEG))
        raise Unsure("does not show which way the table turned")
    repeats = [repeat for repeat in find_repeats(distances) if repeat.mismatch < _EXACT]
    periods = [float(np.median(repeat.later - repeat.earlier)) for repeat in repeats]
    whole = not periods or abs(count - periods[0] * round(count / periods[0])) < 0.5
    widest = _WIDER * steps.max() if fit.is_rigid else min(_WIDER * steps.max(), _WIDER**2 * steps[[0, -1]].max())
    if whole and distances[-1, 0] < widest:
        repeats.append(Repeat(np.array([0]), np.array([count - 1.0]), np.array([0.3]), _EXACT, 1.0))
    # Corners are often lost between photos, so they overrule the only reading just where they fit well.
    lone = len(repeats) == 1 and not fit.is_rigid
    repeat = repeats[0] if lone else fit.full_turn(repeats, "add the other photos")
    if (lap_deg := fit.lap_deg(repeat)) < _LEAST_COUNTED_LAP_DEG:
        raise Unsure(f"may be less than a full turn: it seems to close after about {round(lap_deg, -1):.0f} degrees")
    period = float(np.median(repeat.later - repeat.earlier)) + repeat.short
    even = order * 360 / (round(period) if abs(period - round(period)) < 0.2 else period)
    if fit.is_dense and fit.is_rigid:
        least_deg = fit.close(repeat)
        if np.abs(fit.degrees(order) - even).max() > max(_UNEVEN_DEG, 4 * fit.sd_deg(order).max()):
            return Turn(fit.direction * fit.degrees(order), np.maximum(fit.sd_deg(order), least_deg))
    return Turn(fit.direction * even)


def _spread(footage: Footage, frames: Ints) -> float:
    """The distance between frames that are unlike."""
    return float(np.quantile(footage.distances[np.ix_(frames, frames)], 0.9))


def _changing(footage: Footage, usable: Ints) -> Ints:
    """Without a still start or end, and without frames that are like the one before."""
    distances, spread = footage.distances[np.ix_(usable, usable)], _spread(footage, usable)
    start, from_end = _still_frames(distances[0] / spread), _still_frames(distances[-1, ::-1] / spread)
    kept = [start]
    for index in range(start + 1, len(usable) - from_end):
        if distances[kept[-1], index] > _STILL * spread:
            kept.append(index)
    return usable[kept] if len(kept) > 3 else usable


def _still_frames(distances: Floats) -> int:
    """How long the distances from one end stay level, before their first clear rise."""
    count = int(np.argmax(distances > _STARTED))
    while count and distances[count] - distances[count - 1] > _STILL / 4:
        count -= 1
    return count


def _pauses(times_s: Floats, tracks: Tracks) -> Bools:
    """Where nothing changed for a while, either the table stood, or a plain side went by. Corners outlast a pause."""
    steps_s = np.diff(times_s)
    lasting = np.bincount(tracks.frame[:-1][np.diff(tracks.corner) == 0], minlength=len(steps_s))
    return np.asarray((steps_s > 4 * np.median(steps_s)) & (lasting >= max(3, np.median(lasting) / 2)))


@attrs.frozen(eq=False)
class _Fit:
    bundle: Bundle
    direction: int  # 1 for anticlockwise
    vote: float  # by how many standard deviations the corners favour it
    clock: Floats  # of every frame
    knots: Ints  # the frames that are in the bundle
    is_dense: bool  # nearly every step has corners to go by

    @classmethod
    def of(cls, tracks: Tracks, clock: Floats, sightings: int) -> "_Fit | None":
        """None unless the corners' plain vote and the rigid fit agree on the direction, or the fit leaves no doubt."""
        knots = np.unique(np.linspace(0, len(clock) - 1, _KNOTS).round().astype(int))
        fitted = tracks.in_frames(knots, sightings)
        if not len(fitted.frame):
            return None
        sweeps, rises = tracks.sweeps().T
        votes = np.sign(sweeps) * np.minimum(np.abs(sweeps), np.quantile(np.abs(sweeps), 0.7))
        direction = 1 if votes.sum() > 0 else -1
        vote = float(abs(votes.sum()) / (np.linalg.norm(votes) + 1e-9))
        sure = vote > _SURE_VOTE and direction * sweeps.sum() > abs(rises.sum())
        dense = np.quantile(np.bincount(tracks.in_frames(knots, 3).frame, minlength=len(knots)), 0.15) >= _DENSE
        # A platter's far side votes against its near side. But it gives so many corners that the fit can tell alone.
        for way in (direction, -direction) if dense else (direction,) if sure else ():
            bundle = Bundle(fitted if way > 0 else fitted.mirrored(), clock[knots], max(abs(sweeps.sum()), 7))
            bundle.adjust(12)
            fit = cls(bundle, way, vote, clock, knots, bool(dense))
            clear = fit.is_rigid and bundle.sense > 2 * _SURE_SENSE and abs(bundle.roll_rad) < np.radians(20)
            if bundle.angles[-1] > 0 and (clear or (sure and way == direction and bundle.sense > _SURE_SENSE)):
                return fit
        return None

    def degrees(self, frames: Floats | Ints) -> Floats:
        return np.degrees(np.interp(self._times(frames), self.clock[self.knots], self.bundle.angles))

    @property
    def is_rigid(self) -> bool:
        return self.bundle.error < _RIGID

    def sd_deg(self, frames: Floats | Ints) -> Floats:
        variances = np.interp(self._times(frames), self.clock[self.knots], self.bundle.covariance.diagonal())
        return np.degrees(np.sqrt(variances))

    def full_turn(self, repeats: Sequence[Repeat], remedy: str) -> Repeat:
        """A box may repeat after half a turn. Then either a later repeat is much closer, or the corners must tell."""
        repeats = [
            repeat
            for index, repeat in enumerate(repeats)
            if all(repeat.mismatch < 2 * later.mismatch + 0.08 for later in repeats[index + 1 :])
        ]
        laps_deg = np.array([self.lap_deg(repeat) for repeat in repeats])
        # An object with equal sides would have repeated once more, had the film gone on.
        short = len(laps_deg) > 1 and laps_deg[-1] * (laps_deg[-1] + laps_deg[0]) < 360**2
        if short or not ((_LAP_DEG[0] < laps_deg) & (laps_deg < _LAP_DEG[1])).any():
            total_deg = np.degrees(self.bundle.angles[-1])
            if total_deg < 400:
                raise Unsure(
                    f"cannot be closed: less than a full turn shows, about {round(total_deg, -1):.0f} degrees; {remedy}"
                )
            raise Unsure(
                "cannot be closed: no side is seen again as it was; keep the object, the camera and the light in place"
            )
        # The scale of the corners' angles was out by about this much, in logarithm.
        sd = 0.02 + 12 * self.bundle.error + np.sqrt(self.bundle.covariance[-1, -1]) / self.bundle.angles[-1]
        costs = np.square(np.log(np.maximum(laps_deg, 1) / 360) / min(sd, 0.15)) / 2
        if len(costs) > 1 and np.diff(np.sort(costs))[0] < np.log(_SURE_ODDS):
            raise Unsure(
                "cannot be closed: the object looks alike from several sides, and a full turn cannot be told from "
                "a part of one; stick a mark on the platter"
            )
        return repeats[int(costs.argmin())]

    def close(self, repeat: Repeat) -> float:
        """Fit again, now that `repeat` is known to be a turn. Gives the least that the angles' doubt can be."""
        frame_rad = 2 * np.pi / (np.median(repeat.later - repeat.earlier) + repeat.short)
        starts, ends = (
            np.interp(self._times(each), self.clock[self.knots], np.arange(len(self.knots)))
            for each in (repeat.earlier, repeat.later)
        )
        laps = [
            Lap(start, end, slack * frame_rad, 2 * np.pi - repeat.short * frame_rad)
            for start, end, slack in zip(starts, ends, repeat.slack, strict=True)
        ]
        laps = laps[:: max(len(self.clock) // 60, 1)]
        self.bundle.adjust(7, laps)
        return float(np.degrees(self.bundle.disagreement(laps)))

    def _times(self, frames: Floats | Ints) -> Floats:
        return np.asarray(np.interp(frames, np.arange(len(self.clock)), self.clock))

    def lap_deg(self, repeat: Repeat) -> float:
        lap_deg = np.median(self.degrees(repeat.later) - self.degrees(repeat.earlier))
        return float(lap_deg * (1 + repeat.short / np.median(repeat.later - repeat.earlier)))
