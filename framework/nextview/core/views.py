"""Where a camera can be, and what it saw there."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np

from nextview.base.arrays import Bools, Floats, Floats32, Image, wrap_deg
from nextview.core.matches import Match
from nextview.core.motion import Motion, travel_s
from nextview.geometry.transforms import turn_z

T = TypeVar("T")


@attrs.frozen(eq=False)
class Viewpoint:
    """A place to look from: a table angle, or a camera pose."""

    index: int  # into the layout's viewpoints
    angle_deg: float | None = None
    world_from_camera: Floats | None = None  # (4, 4); the camera's x is right, y down and z forward
    number: int | None = None  # a recording's frame number
    speed_deg_s: float = 0.0  # of the table, in a view that was taken on the move; negative if clockwise
    sd_deg: float = 0.0  # of an angle that was found in the images
    still: bool = False  # of a goal: stop there for the view, though the table could pass it

    @property
    def label(self) -> float:
        """How a decision lists this view: its table angle, or else its frame number."""
        if self.angle_deg is None:
            return self.index if self.number is None else self.number
        angle_deg = round(self.angle_deg, 2) % 360
        return int(angle_deg) if angle_deg == int(angle_deg) else angle_deg

    def degrees_to(self, other: "Viewpoint") -> float:
        """The short way round the table, or the angle between two cameras' lines of sight."""
        if self.angle_deg is not None and other.angle_deg is not None:
            return abs(float(wrap_deg(other.angle_deg - self.angle_deg)))
        if self.world_from_camera is None or other.world_from_camera is None:
            return 0.0
        cosine = self.world_from_camera[:3, 2] @ other.world_from_camera[:3, 2]
        return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


@attrs.frozen(eq=False)
class Layout:
    """The viewpoints that a positioner offers, and what moving between them costs."""

    viewpoints: tuple[Viewpoint, ...]
    cost_s: Floats  # (from, to): moving and settling
    start: int = 0  # the viewpoint nearest to where the positioner stands
    free: bool = False  # whether it also takes camera poses other than the listed ones
    motion: Motion | None = None  # of a table that need not stop; `cost_s` is then for passing at full speed

    @classmethod
    def ring(
        cls,
        angles_deg: Sequence[float],
        speed_deg_s: float = 60.0,
        settle_s: float = 0.3,
        at_deg: float = 0.0,
        acceleration_deg_s2: float = np.inf,
    ) -> "Layout":
        """A turntable that takes the short way round."""
        angles = np.asarray(angles_deg, np.float64)
        turn = np.abs(wrap_deg(angles[:, None] - angles))
        viewpoints = tuple(Viewpoint(index, float(angle)) for index, angle in enumerate(angles))
        cost_s = np.where(turn > 0, travel_s(turn, speed_deg_s, acceleration_deg_s2) + settle_s, 0.0)
        return cls(viewpoints, cost_s, int(np.abs(wrap_deg(angles - at_deg)).argmin()))

    @classmethod
    def sphere(
        cls, poses: Floats, speed_m_s: float = 0.25, settle_s: float = 0.5, *, free: bool = False, start: int = 0
    ) -> "Layout":
        """A camera that moves in straight lines between `poses` (V, 4, 4), each the world from the camera."""
        distance_m = np.linalg.norm(poses[:, None, :3, 3] - poses[:, :3, 3], axis=-1)
        cost_s = (distance_m / speed_m_s + settle_s) * (1 - np.eye(len(poses)))
        return cls(tuple(Viewpoint(index, None, pose) for index, pose in enumerate(poses)), cost_s, start, free)

    @property
    def angles_deg(self) -> Floats:
        """(V,) table angles; NaN for a viewpoint that has none."""
        return np.array([viewpoint.angle_deg for viewpoint in self.viewpoints], np.float64)

    def on_the_move(self, motion: Motion) -> "Layout":
        """For a table that passes these viewpoints."""
        angles_deg = self.angles_deg
        turn_deg = np.abs(wrap_deg(angles_deg[:, None] - angles_deg))
        return attrs.evolve(self, cost_s=np.minimum(self.cost_s, turn_deg / motion.sweep_deg_s), motion=motion)

    def cost_from(self, view: Viewpoint) -> Floats:
        """(V,) the time to each viewpoint after a view. A turning table gets there sooner, or must turn back."""
        if self.motion is None or view.angle_deg is None:
            return np.asarray(self.cost_s[view.index])
        return np.asarray(self.motion.after_view(view.angle_deg, view.speed_deg_s, self.angles_deg).min(0))


@attrs.frozen(eq=False)
class Frame:
    colour: Image | None = None  # (H, W, 3) RGB, or (H, W) from a mono camera
    depth_m: Floats32 | None = None  # (H, W), aligned with the colour; 0 where there is no reading
    intrinsics: Floats | None = None  # (3, 3)
    time_s: float | None = None  # the middle of its exposure, on `time.monotonic()`, give or take a steady delay
    exposure_s: float | None = None  # how long that was, if the camera tells


View = tuple[Viewpoint, Frame]  # a frame, and where it was taken from


@attrs.frozen(eq=False)
class Setup:
    """What a rig tells perception before a run."""

    layout: Layout
    has_depth: bool = False
    fixed_camera: bool = False  # the camera has not moved since teaching, so size tells objects apart
    empty_table: Image | None = None
    world_from_camera: Floats | None = None  # of a calibrated turntable at angle 0; the world's z is the table's axis

    def camera_at(self, viewpoint: Viewpoint) -> Floats | None:
        """The world from the camera, if it is known. Turning the table by +a moves the camera by -a."""
        if viewpoint.world_from_camera is None and self.world_from_camera is not None:
            return turn_z(-(viewpoint.angle_deg or 0)) @ self.world_from_camera
        return viewpoint.world_from_camera


@attrs.frozen(eq=False)
class Region:
    """A part of a frame that may be one object."""

    track: int
    mask: Bools | None = None  # (H, W); None is the whole frame
    points_m: Floats32 | None = None  # (N, 3), in the world
    absorbs: tuple[int, ...] = ()  # open tracks that have turned out to be parts of this one
    matches: tuple[Match, ...] | None = None  # this region's share, from a tracker that splits a frame by its matches


@attrs.frozen(eq=False)
class Sighting:
    """One track as one view shows it."""

    frame: Frame
    viewpoint: Viewpoint
    region: Region = Region(0)
    _memo: dict[Hashable, Any] = attrs.field(factory=dict, init=False, repr=False)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something from this sighting when it is first asked for, and share it among plugins."""
        if key not in self._memo:
            self._memo[key] = compute()
        found: T = self._memo[key]
        return found
