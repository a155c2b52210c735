"""The seven perception extension points, their optional parts, and what passes between them. Devices are in `rig`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import attrs
import numpy as np

from nextview.base.arrays import Bools, Floats, Image, Ints
from nextview.base.errors import SceneChanged as SceneChanged  # a stage raises it to start the run again
from nextview.core.belief import Hypotheses, Track
from nextview.core.matches import Match
from nextview.core.messages import Finding, Overlay, Request
from nextview.core.views import Frame, Region, Setup, Sighting, Viewpoint
from nextview.library.store import Entry

YAW_TOLERANCE_DEG = 15.0  # what the defaults promise of a yaw, and what presenting a part needs
ANGLE_SDS = 4.0  # of angles that were found in images: real films' worst frames were mostly out by 2 to 4 of them
VIEWS_FOR_YAW = 3  # that a run spends on the yaw alone, unless the request sets a tolerance


@attrs.frozen(eq=False)
class ObservationModel:
    """P(outcome | hypothesis, viewpoint), for all of a track's hypotheses or for those that still matter."""

    hypotheses: Ints  # (K,) rows of the track's table
    probability: Floats  # (K, V, outcomes)
    blocked: Floats | None = None  # (V,) the chance that a view is hidden; already counted in `probability`
    mass: Floats | None = None  # (K,) where each row stands for several, the belief that they hold together
    hopeless: str | None = None  # if no further view can settle the track, the reason


@attrs.define(eq=False)
class State:
    """The search so far. Plugins read it, and write only to `memory`."""

    setup: Setup
    request: Request
    max_error: float
    observation_model: Callable[[Track], ObservationModel]
    tracks: dict[int, Track] = attrs.Factory(dict)
    visited: list[Viewpoint] = attrs.Factory(list)
    refused: list[Viewpoint] = attrs.Factory(list)
    memory: dict[Any, Any] = attrs.Factory(dict)  # for plugins; lasts for the run
    restarts: int = 0  # how often the scene has changed in this run
    yaw_tolerance_deg: float | None = None  # the request's, or else the method's; a yaw that is given keeps to it
    taught_sd_deg: tuple[float, ...] = ()  # of each library entry's angles

    @property
    def allowed(self) -> Bools:
        """(V,) viewpoints neither visited nor refused. A second frame from one place is no new evidence."""
        allowed = np.ones(len(self.setup.layout.viewpoints), bool)
        allowed[[viewpoint.index for viewpoint in (*self.visited, *self.refused)]] = False
        return allowed

    @property
    def cost_s(self) -> Floats:
        """(V,) the cost of moving from here to each viewpoint."""
        layout = self.setup.layout
        return layout.cost_from(self.visited[-1]) if self.visited else np.asarray(layout.cost_s[layout.start])

    @property
    def undecided(self) -> list[Track]:
        return [track for track in self.tracks.values() if not track.decided]

    def sure(self, track: Track) -> bool:
        """The threshold stop, max P(o) > tau, with tau = 1 - max_error. A few more views may go to the yaw."""
        futile = self._left_of(self.yaw_tolerance_deg, track) == -1
        return self.posed(track) or (self.answered(track) and (futile or track.sure_views > VIEWS_FOR_YAW))

    def answered(self, track: Track) -> bool:
        """Whether a `Decide` now would give an answer, though perhaps with no yaw."""
        return track.belief.error(self._left_of(self.request.yaw_tolerance_deg, track)) < self.max_error

    def posed(self, track: Track) -> bool:
        """Whether the answer is sure, and so is its yaw."""
        return track.belief.error(self._left_of(self.yaw_tolerance_deg, track)) < self.max_error

    def angle_sd_deg(self, track: Track) -> float:
        """What the likeliest answer's yaw is out by, beyond the belief, where angles were found in images."""
        table, row = track.belief.hypotheses, track.belief.verdict().hypothesis
        if np.isnan(table.yaw_deg[row]):
            return 0.0
        taught = self.taught_sd_deg[table.entries[row]] if self.taught_sd_deg and table.entries is not None else 0.0
        return float(np.hypot(taught, max((each.sd_deg for each in self.visited), default=0.0)))

    def _left_of(self, tolerance_deg: float | None, track: Track) -> float | None:
        """The part of a tolerance that doubtful angles leave to the belief; -1, which no yaw meets, if none."""
        if tolerance_deg is None or tolerance_deg >= 180 or not (sd_deg := self.angle_sd_deg(track)):
            return tolerance_deg
        left = tolerance_deg**2 - (ANGLE_SDS * sd_deg) ** 2
        return float(np.sqrt(left)) if left > 0 else -1


@attrs.frozen
class Move:
    viewpoint: Viewpoint
    why: str
    track: int | None = None  # the track that the move is for


@attrs.frozen
class Decide:
    """Close a track: with its likeliest answer if that is sure enough, and otherwise as undecided."""

    track: int
    why: str
    hypothesis: int | None = None  # answer with this row instead, however sure


@attrs.frozen(eq=False)
class Estimate:
    """A continuous pose."""

    yaw_deg: float | None = None
    yaw_sd_deg: float | None = None
    world_from_object: Floats | None = None  # (4, 4)


@attrs.frozen(eq=False)
class Part:
    """What stands on the table, taken for one taught object in one resting pose."""

    samples: tuple[Entry, ...]  # its good ones, which share a yaw 0; spins come before single photos
    yaw_deg: float  # the likeliest; it may be out by a symmetry, or arbitrary if the object is round


@attrs.frozen
class Doubt:
    """What may be a fault, or an accident of one view."""

    finding: Finding
    best_deg: float | None  # the table angle from which to look again, if any would help


@attrs.frozen
class Examination:
    """What all of a run's views so far say about a part."""

    clear: tuple[bool, ...]  # for each view, whether it showed the part well enough to count as checked
    findings: tuple[Finding, ...] = ()  # sure faults
    doubts: tuple[Doubt, ...] = ()  # any that are left at the end make the verdict `unsure`
    unsure: str | None = None  # why no further view can pass or fail the part, as when the camera has moved
    yaw_deg: float | None = None  # if it knows better than the `Part`
    confidence: float | None = None  # that the part is this object, if it can tell; this overrules `unknown`


@attrs.frozen
class Advice:
    """Something that a user should know about what they have just taught."""

    objects: tuple[str, ...]
    text: str


@runtime_checkable
class Tracker(Protocol):
    def locate(self, frame: Frame, viewpoint: Viewpoint, state: State) -> Iterable[Region]:
        """The regions that may be objects. A new track number starts a track."""


@runtime_checkable
class Extractor(Protocol):
    @property
    def gives(self) -> type:
        """The class of its features, such as `Keypoints`."""

    def extract(self, sighting: Sighting) -> Any:
        """The features of one sighting."""


@runtime_checkable
class Matcher(Protocol):
    @property
    def gives(self) -> type[Match]:
        """The class of its matches: `Match`, or a subclass."""

    def match(self, sighting: Sighting, state: State) -> Iterable[Match]:
        """The entries that the sighting may show, each with its pose and place."""


@runtime_checkable
class Likelihood(Protocol):
    def hypotheses(self, state: State) -> Hypotheses:
        """The table that a new track starts with."""

    def score(self, sighting: Sighting, track: Track, state: State) -> Floats:
        """(H,) log P(sighting | hypothesis, the track's earlier sightings), up to a constant."""


@runtime_checkable
class Planner(Protocol):
    def plan(self, state: State) -> Move | Decide | None:
        """The next action. It is asked again after each `Decide`; None ends the run."""


@runtime_checkable
class Refiner(Protocol):
    def refine(self, track: Track, hypothesis: int, state: State) -> Estimate:
        """A continuous pose near one hypothesis."""


@runtime_checkable
class Inspector(Protocol):
    def examine(self, sightings: Sequence[Sighting], part: Part, state: State) -> Examination:
        """Compare the run's views with the good samples. It is asked after each view, and perhaps of several parts."""


@runtime_checkable
class Bounding(Protocol):
    """A tracker that knows where the camera must not go. Such a viewpoint counts as refused, and no move is made."""

    def permits(self, viewpoint: Viewpoint) -> bool: ...


@runtime_checkable
class Cumulative(Protocol):
    """A likelihood that weighs a whole run at once."""

    @property
    def cumulative(self) -> bool:
        """If true, `score` gives log P(this sighting and the track's earlier ones | hypothesis)."""


@runtime_checkable
class Anticipating(Protocol):
    """A planner that will ask for observation models."""

    @property
    def needs_observation_model(self) -> bool:
        """If true, a model that the likelihood cannot supply is learnt at the start, and not during the first run."""


@runtime_checkable
class Proposing(Protocol):
    """A likelihood that finds its own hypotheses."""

    def propose(self, sighting: Sighting, track: Track, state: State) -> Hypotheses | None:
        """A new table, against which the track's earlier sightings are scored again; None keeps the present one."""


@runtime_checkable
class Predicting(Protocol):
    """A likelihood that knows what each viewpoint would tell."""

    def observation_model(self, track: Track, state: State) -> ObservationModel: ...


@runtime_checkable
class Explaining(Protocol):
    """A likelihood that can show its evidence."""

    def explain(self, track: Track, state: State) -> Overlay | None:
        """The evidence in the track's last sighting."""


@runtime_checkable
class Drawing(Protocol):
    """A likelihood that can picture a whole run."""

    def draw(self, state: State) -> Iterable[Image]:
        """RGB pictures, one for each view."""


@runtime_checkable
class Masking(Protocol):
    """A likelihood that tells the object from the backdrop in the taught photos."""

    def masks(self, entry: Entry) -> Mapping[float, Bools]:
        """By angle, for the photos that it uses. Each covers its whole photo, though it may have fewer pixels."""


@runtime_checkable
class Advising(Protocol):
    """A likelihood that can tell how well objects were taught."""

    def advise(self, entries: Sequence[Entry]) -> Iterable[Advice]: ...


@runtime_checkable
class Gauging(Protocol):
    """An inspector that can say how small a fault it would find on an object."""

    def smallest_fault_px(self, samples: tuple[Entry, ...]) -> float | None:
        """The width of a plain mark, in the first sample's photos; None if no mark would show."""
