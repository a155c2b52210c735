"""How a turntable moves: where it is at a time, and how soon it can show an angle. Angles are not wrapped."""

import math

import attrs
import numpy as np
from numpy.typing import ArrayLike

from nextview.base.arrays import Floats, wrap_deg

_INSTANT_DEG_S2 = 1e6  # the acceleration of a table that states none
STOP = 0  # a way to take a view; the others are to pass it anticlockwise (1) and clockwise (-1)
WAYS = (1, -1, STOP)

# How far the table may turn in one exposure, and while a rolling shutter reads one frame. The first is about a
# pixel of a small frame, and the second a fifth of the step between taught photos.
MOST_BLUR_DEG, MOST_SKEW_DEG = 1.5, 4.0
_MOST_SD_DEG = 1.0  # of a frame's angle; the yaw that one view tells is about as good
_FASTEST_DEG_S = 360.0  # beyond it, the table goes a third of the way round while one view is taken in
_USUAL_TURN_DEG = 40.0  # between views; a table that is quicker to stop there than to pass gains nothing by passing
_CLEAR_DEG = 2.0  # nearer to a limit than this, a table has all but stopped, and must settle


def travel_s(turn_deg: ArrayLike, speed_deg_s: float, acceleration_deg_s2: float) -> Floats:
    """From rest to rest: a trapezoid of speed, or a triangle where the turn is short."""
    turn = np.abs(turn_deg)
    ramps_deg = np.minimum(turn, speed_deg_s**2 / acceleration_deg_s2)
    return np.asarray(2 * np.sqrt(ramps_deg / acceleration_deg_s2) + (turn - ramps_deg) / speed_deg_s)


def _finite(acceleration_deg_s2: float) -> float:
    return min(float(acceleration_deg_s2), _INSTANT_DEG_S2)


@attrs.frozen
class Leg:
    """One motion from rest to rest."""

    start_s: float
    from_deg: float
    to_deg: float
    speed_deg_s: float
    acceleration_deg_s2: float = attrs.field(converter=_finite)

    @property
    def way(self) -> int:
        return 1 if self.to_deg >= self.from_deg else -1

    @property
    def end_s(self) -> float:
        return self.start_s + float(travel_s(self.to_deg - self.from_deg, self.speed_deg_s, self.acceleration_deg_s2))

    def speed_at(self, time_s: float) -> float:
        """Negative if clockwise."""
        nearest_end_s = max(min(time_s - self.start_s, self.end_s - time_s), 0)
        return self.way * min(self.speed_deg_s, self.acceleration_deg_s2 * nearest_end_s)

    def angle_at(self, time_s: float) -> float:
        since_s, until_s = time_s - self.start_s, self.end_s - time_s
        speed = abs(self.speed_at(time_s))
        near_deg = speed * max(min(since_s, until_s), 0) - speed**2 / 2 / self.acceleration_deg_s2
        return self.from_deg + self.way * near_deg if since_s < until_s else self.to_deg - self.way * near_deg

    def time_at(self, angle_deg: float) -> float:
        """When it passes an angle; its start or its end for one that is not on the way."""
        since_deg, until_deg = self.way * (angle_deg - self.from_deg), self.way * (self.to_deg - angle_deg)
        near_s = float(travel_s(2 * max(min(since_deg, until_deg), 0), self.speed_deg_s, self.acceleration_deg_s2)) / 2
        return self.start_s + near_s if since_deg < until_deg else self.end_s - near_s

    def braked(self, time_s: float) -> "Leg":
        """The same until that time, and then to rest as soon as it can."""
        braking_deg = self.speed_at(time_s) ** 2 / 2 / self.acceleration_deg_s2
        return attrs.evolve(self, to_deg=self.angle_at(time_s) + self.way * braking_deg)


@attrs.frozen
class Motion:
    """What a table that need not stop for a view can do."""

    speed_deg_s: float
    acceleration_deg_s2: float = attrs.field(converter=_finite)
    settle_s: float
    restart_s: float = 0.0  # from the end of braking until it can move again
    limits_deg: tuple[float, float] | None = None
    clockwise: bool = True  # whether its angle is known when it turns that way too
    sweep_deg_s: float = attrs.Factory(lambda self: self.speed_deg_s, takes_self=True)  # its speed past a view
    lag_s: float = 0.0  # from a frame's exposure until the next view has been chosen

    def filmed(self, exposure_s: float, readout_s: float, jitter_s: float = 0.0) -> "Motion | None":
        """Slow enough for sharp frames at known angles; None if it is then quicker to stop and look."""
        sharp_deg_s = 1 / max(exposure_s / MOST_BLUR_DEG, readout_s / MOST_SKEW_DEG, jitter_s / _MOST_SD_DEG, 1e-9)
        sweep_deg_s = min(self.sweep_deg_s, sharp_deg_s, _FASTEST_DEG_S)
        stopping_s = float(travel_s(_USUAL_TURN_DEG, self.speed_deg_s, self.acceleration_deg_s2)) + self.settle_s
        return attrs.evolve(self, sweep_deg_s=sweep_deg_s) if sweep_deg_s * stopping_s > _USUAL_TURN_DEG else None

    def approaches(self, at_deg: float, speed_deg_s: float, angles_deg: Floats) -> tuple[Floats, Floats]:
        """(3, V) for each of `WAYS`: the time until the table shows each angle, and the unwrapped angle there.

        The time is infinite where that way is closed. To turn back, or to stop, the table first brakes.
        """
        low, high = self.limits_deg or (-math.inf, math.inf)
        acceleration, top = self.acceleration_deg_s2, self.sweep_deg_s
        rest_deg = float(np.clip(at_deg + speed_deg_s * abs(speed_deg_s) / 2 / acceleration, low, high))
        braking_s = abs(speed_deg_s) / acceleration + self.restart_s * bool(speed_deg_s)
        times_s, goals_deg = np.zeros((2, len(WAYS), len(angles_deg)))
        for row, way in enumerate(WAYS[:-1]):
            onward = way * speed_deg_s > 0
            from_deg, speed = (at_deg, min(abs(speed_deg_s), top)) if onward else (rest_deg, 0.0)
            turn_deg = way * (angles_deg - from_deg) % 360
            reached = np.minimum(np.sqrt(speed**2 + 2 * acceleration * turn_deg), top)
            cruise_s = (turn_deg - (reached**2 - speed**2) / 2 / acceleration) / top
            goals_deg[row] = from_deg + way * turn_deg
            clear = (low + _CLEAR_DEG < goals_deg[row]) & (goals_deg[row] < high - _CLEAR_DEG)
            passing_s = (reached - speed) / acceleration + cruise_s + braking_s * (not onward)
            times_s[row] = np.where(clear & (way > 0 or self.clockwise), passing_s, np.inf)
        nearest_deg = rest_deg + wrap_deg(angles_deg - rest_deg)
        goals_deg[-1] = nearest_deg + 360 * (nearest_deg < low - 1e-6) - 360 * (nearest_deg > high + 1e-6)
        times_s[-1] = braking_s + travel_s(goals_deg[-1] - rest_deg, self.speed_deg_s, acceleration) + self.settle_s
        return times_s, goals_deg

    def after_view(self, angle_deg: float, speed_deg_s: float, angles_deg: Floats) -> Floats:
        """(3, V) the times of `approaches`, from where the table has got to once a view has been taken in."""
        low, high = self.limits_deg or (-math.inf, math.inf)
        at_deg = float(wrap_deg(angle_deg))
        at_deg += 360 * (at_deg < low - _CLEAR_DEG) - 360 * (at_deg > high + _CLEAR_DEG)
        speed = float(np.sign(speed_deg_s)) * min(
            abs(speed_deg_s) + self.acceleration_deg_s2 * self.lag_s, self.sweep_deg_s
        )
        at_deg = float(np.clip(at_deg + (speed_deg_s + speed) / 2 * self.lag_s, low, high))
        return self.approaches(at_deg, speed, angles_deg)[0]
