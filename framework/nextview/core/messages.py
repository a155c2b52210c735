"""What a run is asked, and what it reports. These are the JSON objects of the command line and MQTT."""

import builtins
import unicodedata
from collections.abc import Collection
from typing import Literal, Self

import attrs

from nextview.base.errors import NextviewError
from nextview.base.settings import setting, unknown_name

Outcome = Literal["identified", "unknown", "empty", "undecided"]
InspectionVerdict = Literal["pass", "fail", "unsure"]
TrackState = Literal["seen", "current", "of interest", "other"]


def normal_name(name: str) -> str:
    """One spelling for names that look the same. macOS, for one, keeps accents as separate characters."""
    return unicodedata.normalize("NFC", name).strip()


@attrs.frozen
class Request:
    """The terms of one run."""

    prior: dict[str, float] | None = setting(
        None, doc="The probability of each expected object; the others share what is left."
    )
    interest: tuple[str, ...] | None = setting(None, doc="The objects of interest. Left out, all are.")
    max_error: float | None = setting(
        None, doc="The accepted chance of a wrong answer. Left out, the method's own.", low=1e-6, high=0.5
    )
    yaw_tolerance_deg: float | None = setting(
        None,
        doc="With this, a yaw that is further out counts as a wrong answer; 180 asks for the name alone. Left out, "
        "the default method gives a yaw only if it is sure to be within 15 degrees.",
        low=1,
        high=180,
    )
    present_yaw_deg: float | None = setting(
        None,
        doc="End by turning the object until it shows this taught angle. Implies a `yaw_tolerance_deg` of 15.",
        low=-360,
        high=360,
    )
    max_views: int | None = setting(None, doc="Answer after this many views, undecided if need be.", low=1)
    timeout_s: float | None = setting(None, doc="Start no further view after this long.", low=0)
    expect: dict[str, int | None] | None = setting(
        None, doc="Only these objects are here: each name with how many there are, or with null if that is not known."
    )
    box_m: tuple[float, float, float, float, float, float] | None = setting(
        None, doc="For depth, search only within this box of the world: its least x, y and z, then its greatest."
    )

    def __attrs_post_init__(self) -> None:
        if self.prior and (min(self.prior.values()) < 0 or not sum(self.prior.values()) <= 1.001):
            raise NextviewError("prior must hold probabilities that add up to at most 1")
        if self.prior:
            object.__setattr__(self, "prior", {normal_name(name): chance for name, chance in self.prior.items()})
        if self.expect:
            if any(count is not None and count < 1 for count in self.expect.values()):
                raise NextviewError("expect must give each object a count of at least 1, or none")
            object.__setattr__(self, "expect", {normal_name(name): count for name, count in self.expect.items()})
        if self.box_m and not all(low < high for low, high in zip(self.box_m[:3], self.box_m[3:], strict=True)):
            raise NextviewError("box_m must be the least x, y and z, and then a greater x, y and z")
        if self.interest:
            object.__setattr__(self, "interest", tuple(map(normal_name, self.interest)))

    @property
    def chances(self) -> dict[str, float] | None:
        """The `prior`, or else equal shares for what is expected."""
        return self.prior or (dict.fromkeys(self.expect, 1 / len(self.expect)) if self.expect else None)

    def check_objects(self, taught: Collection[str]) -> None:
        """Raise if `prior`, `interest` or `expect` names an object that is not taught."""
        for name in (*(self.prior or ()), *(self.interest or ()), *(self.expect or ())):
            if name not in taught:
                raise unknown_name("object", name[:100], taught)

    def over(self, defaults: "Request") -> Self:
        """These terms, and `defaults` for those left out."""
        left_out = (name for name in attrs.fields_dict(Request) if getattr(self, name) is None)
        return attrs.evolve(self, **{name: getattr(defaults, name) for name in left_out})

    @property
    def plain(self) -> "Request":
        """Without what a subclass adds."""
        return Request().over(self)


@attrs.frozen(kw_only=True)
class InspectionRequest(Request):
    """The terms of a run that checks a part on every side."""

    object: str | None = setting(None, doc="The object that it must be. Left out, any that is taught.")
    all_faults: bool = setting(False, doc="Go on after the first sure fault.")

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.object is not None:
            builtins.object.__setattr__(self, "object", normal_name(self.object))

    def check_objects(self, taught: Collection[str]) -> None:
        super().check_objects(taught)
        if self.object is not None and self.object not in taught:
            raise unknown_name("object", self.object[:100], taught)


@attrs.frozen
class Overlay:
    """Evidence to draw on a frame. Positions are fractions of its width and height."""

    outline: tuple[tuple[tuple[float, float], ...], ...] = setting((), doc="Polygons round the leading object.")
    agrees: tuple[tuple[float, float], ...] = setting((), doc="Points that look as they were taught.")
    differs: tuple[tuple[float, float], ...] = setting((), doc="Points that are hidden, or look different.")
    entry: str | None = setting(None, doc="The id of the library entry that matches.")
    shows_deg: float | None = setting(None, doc="The taught angle that this view shows.")


@attrs.frozen
class Finding:
    """One fault. Boxes are left, top, right and bottom, as fractions of a picture's width and height."""

    view: float = setting(doc="The table angle of the view that shows it best.")
    box: tuple[float, float, float, float] = setting(doc="Where it is in that view's frame.")
    kind: str = setting(doc="`mark`, `stain`, `dent`, `missing`, `extra`, `colour` or `size`, or a plugin's own.")
    strength: float = setting(1.0, doc="How far it is from a good part, where 1 is the limit.")
    entry: str | None = setting(None, doc="The id of the library entry that it was compared with.")
    taught_deg: float | None = setting(None, doc="The angle of the taught photo that shows that place.")
    taught_box: tuple[float, float, float, float] | None = setting(None, doc="The place in that photo.")


@attrs.frozen
class BeliefReport:
    """One track's belief after a view."""

    track: int = setting(doc="Which object in the scene; 0 on a turntable.")
    state: TrackState = setting(doc="Where the search stands with this track.")
    views: tuple[float, ...] = setting(doc="The run's views so far: table angles, or frame numbers.")
    objects: dict[str, float] = setting(doc="The probability of each of the most likely objects.")
    unknown: float = setting(doc="The probability of something never taught.")
    empty: float = setting(doc="The probability that nothing is there.")
    yaw_deg: tuple[float, ...] = setting(doc="The bins of the leading object's pose distribution.")
    yaw_probability: tuple[float, ...] = setting(doc="The probability of each bin, given that object.")
    next: float | None = setting(doc="The next view; null when the run ends here.")
    why: str = setting(doc="The reason for that move, or for stopping.")
    position_m: tuple[float, ...] | None = setting(None, doc="Where the track is in the world.")
    camera_m: tuple[float, ...] | None = setting(None, doc="Where the camera is in the world.")
    overlay: Overlay | None = setting(None, doc="Evidence to draw on the frame.")
    checked: tuple[float, ...] | None = setting(None, doc="In an inspection, the views that showed the part clearly.")


@attrs.frozen
class PoseQuality:
    """How well the views hold a mesh's pose."""

    visible_share: float = setting(doc="The share of the side that faces the camera which shows, in the best view.")
    residual_m: float = setting(doc="The root mean square distance from the mesh of the points on it.")
    position_sd_m: float = setting(doc="The uncertainty of its centre, leaving out any error that all views share.")
    rotation_sd_deg: float = setting(doc="The uncertainty of its rotation, up to symmetry.")


@attrs.frozen
class Guess:
    """The likeliest object of an undecided track. `max_error` does not cover it."""

    object: str = setting(doc="The object's name.")
    confidence: float = setting(doc="The probability that it is this object.")
    yaw_deg: float | None = setting(None, doc="Its likeliest yaw.")
    pose: tuple[tuple[float, ...], ...] | None = setting(None, doc="For meshes, its likeliest pose.")
    pose_quality: PoseQuality | None = setting(None, doc="With a pose, how well the views hold it.")


@attrs.frozen
class Decision:
    """The answer for one track."""

    source: str = setting(doc="The recording's folder name, or the rig's name.")
    track: int = setting(doc="Which object in the scene; 0 on a turntable.")
    outcome: Outcome = setting(doc="`unknown` is something never taught; `undecided` ran out of useful views.")
    object: str | None = setting(doc="The object's name; null unless identified.")
    confidence: float = setting(
        doc="The probability that this outcome and object are right. If `undecided`, it is that of the likeliest "
        "answer, which was withheld: an object, `unknown` or `empty`. It can be high, so test `outcome` first."
    )
    yaw_deg: float | None = setting(
        None, doc="For photos, the taught angle that the view at table angle 0 shows. Null if it is not sure."
    )
    pose: tuple[tuple[float, ...], ...] | None = setting(None, doc="For meshes, 4x4 rows: world from the mesh's frame.")
    views: tuple[float, ...] = setting((), doc="The table angles, or frame numbers, of every view, in order.")
    travel_deg: float = setting(0.0, doc="How far the run turned.")
    compute_s: float = setting(0.0, doc="The run's time less moving and capturing.")
    move_s: float = setting(0.0, doc="What the moves between views cost, by the positioner's own figures.")
    yaw_sd_deg: float | None = setting(None, doc="The standard deviation of the yaw, up to symmetry.")
    symmetry: int | None = setting(None, doc="How many times a turn the object looks the same; 0 if it is round.")
    resting_pose: str | None = setting(None, doc="Which of the object's taught resting poses it is in.")
    of_interest: bool = setting(False, doc="Whether it is identified as one of the request's objects of interest.")
    candidates: dict[str, float] = setting(attrs.Factory(dict), doc="The probabilities of the most likely objects.")
    position_m: tuple[float, ...] | None = setting(None, doc="Where the track is in the world.")
    offset_m: tuple[float, ...] | None = setting(None, doc="On a calibrated turntable, x and y from the axis.")
    table_deg: float | None = setting(None, doc="The table's angle when the run ended.")
    presented_yaw_deg: float | None = setting(None, doc="With `present_yaw_deg`, the taught angle now showing.")
    guess: Guess | None = setting(None, doc="If `undecided`, the likeliest object.")
    pose_quality: PoseQuality | None = setting(None, doc="With a pose, how well the views hold it.")
    seen: float | None = setting(
        None, doc="On a turntable, the share of the taught sides that faced the camera; if inspected, that was checked."
    )
    verdict: InspectionVerdict | None = setting(None, doc="Null unless the part was inspected.")
    reason: str | None = setting(None, doc="Why the verdict is not `pass`.")
    findings: tuple[Finding, ...] = setting((), doc="The faults, strongest first. With `unsure`, the doubts.")
    inspected: str | None = setting(None, doc="The object that the part was compared with.")
    checked: tuple[float, ...] = setting((), doc="The views that showed the inspected part clearly.")
    smallest_fault_px: float | None = setting(
        None, doc="The width of the smallest plain mark that would be found on nine tenths of that object."
    )
