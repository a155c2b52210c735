"""The payloads. `topics` says where each goes."""

from typing import Literal

import attrs

from nextview.base.errors import NextviewError
from nextview.base.settings import setting
from nextview.core.messages import BeliefReport, Decision, InspectionRequest, Request

MAX_THUMBNAILS = 50

RequestId = str | int | None
Job = Literal["identify", "inspect", "teach", "forget", "mark", "unlock"]
Matrix = tuple[tuple[float, ...], ...]

_RUN = "Names the run. Unique, so a message that is delivered twice can be recognised."
_ID = "The request's id."
_TIME = "UTC, in ISO 8601."


@attrs.frozen(kw_only=True)
class Command:
    """A request with no terms."""

    id: RequestId = setting(None, doc="Any text or whole number. A request that is repeated with it acts once.")


@attrs.frozen(kw_only=True)
class Ping(Command):
    """The rig ignores these terms. A page sends them for a program that starts runs by itself, as `demo` does."""

    hold: bool = setting(False, doc="A person is about to use the rig, so start no run for a while.")
    interest: tuple[str, ...] | None = setting(None, doc="The objects that a person has ticked to look for.")


@attrs.frozen(kw_only=True)
class Identify(Request):
    """Terms that are left out come from the config's [identify]."""

    id: RequestId = setting(None, doc=attrs.fields(Command).id.metadata["doc"])


@attrs.frozen(kw_only=True)
class Inspect(InspectionRequest):
    """Terms that are left out come from the config's [identify]."""

    id: RequestId = setting(None, doc=attrs.fields(Command).id.metadata["doc"])


@attrs.frozen(kw_only=True)
class MarkPlace(Command):
    name: str = setting(doc="The object's name.")
    pose: str | None = setting(None, doc="Its resting pose, if that has a name.")
    rule: Literal["ignore", "require"] = setting("ignore", doc="`require` holds a place to how it was first taught.")
    angle_deg: float = setting(0.0, doc="The taught photo that the box is in, such as a finding's `taught_deg`.")
    box: tuple[float, float, float, float] | None = setting(
        None, doc="Left, top, right and bottom, as fractions of that photo. Left out, no mark is added."
    )
    clear: bool = setting(False, doc="Remove the object's earlier marks.")


@attrs.frozen(kw_only=True)
class Forget(Command):
    name: str = setting(doc="The object's name.")
    pose: str | None = setting(None, doc="Only this resting pose; empty text for the one that has no name.")


@attrs.frozen(kw_only=True)
class Teach(Command):
    name: str = setting(doc="The object's name.")
    pose: str | None = setting(None, doc="The name of one resting pose, for an object that can lie in several ways.")
    replace: bool = setting(False, doc="Overwrite the object if the library has it.")
    add: bool = setting(False, doc="Take it as one more good sample of the object, which may be new.")
    reference_yaw_deg: float = setting(
        0.0, doc="How far into the spin the object shows the side that becomes its yaw 0.", low=-360, high=360
    )
    roi: tuple[float, float, float, float] | None = setting(
        None, doc="The part of the frame that the object stays in: left, top, right and bottom, as fractions."
    )
    showing: str | None = setting(None, doc="Refuse unless the `state`'s `showing` is still this run.")


@attrs.frozen(kw_only=True)
class Confirm(Command):
    prompt: str | None = setting(None, doc="The prompt's id. With it, a late answer cannot confirm the next prompt.")


@attrs.frozen(kw_only=True)
class Thumbnails(Command):
    entries: tuple[str, ...] = setting(doc=f"Up to {MAX_THUMBNAILS} entry ids, from `library`.")

    def __attrs_post_init__(self) -> None:
        if len(self.entries) > MAX_THUMBNAILS:
            raise NextviewError(f"entries may hold at most {MAX_THUMBNAILS} ids")


@attrs.frozen
class Response:
    id: RequestId = setting(None, doc=_ID)
    ok: bool | None = setting(None, doc="True if the request is accepted, and otherwise left out.")
    error: str | None = setting(None, doc="Why the request is refused; left out if it is accepted.")
    run: str | None = setting(None, doc="The run that the request started.")


@attrs.frozen(kw_only=True)
class RunBelief(BeliefReport):
    run: str = setting(doc=_RUN)


@attrs.frozen(kw_only=True)
class RunDecision(Decision):
    run: str = setting(doc=_RUN)
    id: RequestId = setting(doc=_ID)
    time: str = setting(doc=_TIME)


@attrs.frozen
class Done:
    id: RequestId = setting(doc=_ID)
    run: str = setting(doc=_RUN)
    job: Job = setting(doc="The request's verb.")
    time: str = setting(doc=_TIME)
    decisions: tuple[RunDecision, ...] = setting(
        (), doc="For `identify`, one for each object found; for `inspect`, one."
    )
    error: str | None = setting(None, doc="Why the run failed or was cut short; left out if it was not.")
    notes: tuple[str, ...] = setting((), doc="For `teach`, advice on the new object.")
    recording: str | None = setting(None, doc="The folder's name, if the run was recorded.")
    interest: tuple[str, ...] = setting((), doc="For `identify`, the objects that were sought, if any were named.")


@attrs.frozen
class History:
    runs: tuple[Done, ...] = setting(doc="The last runs, oldest first.")


@attrs.frozen
class Prompt:
    id: str = setting(doc="For `request/confirm`.")
    text: str = setting(doc="What a person should do.")


@attrs.frozen
class RigState:
    state: Literal["idle", "busy", "fault"] = setting(doc="A rig in `fault` still takes requests, and tries again.")
    moving: bool = setting(False, doc="Whether the positioner is moving.")
    run: str | None = setting(None, doc="The present run.")
    id: RequestId = setting(None, doc="The present run's request id.")
    job: Job | None = setting(None, doc="What the present run does.")
    progress: float | None = setting(None, doc="For `teach`, the share of the spin that is done.")
    at: float | None = setting(None, doc="The viewpoint last reached: a table angle, or a viewpoint's number.")
    tracks: tuple[RunBelief, ...] = setting((), doc="The present run's latest belief for each track.")
    prompt: Prompt | None = setting(None, doc="What the rig is waiting for a person to do.")
    fault: str | None = setting(None, doc="What is wrong.")
    showing: str | None = setting(
        None, doc="Between runs: the last `identify` or `inspect`, while its scene is unchanged."
    )
    hint: str | None = setting(None, doc="What a person should keep doing, as on a `free` table. It needs no answer.")


@attrs.frozen
class Place:
    """One viewpoint."""

    view: float = setting(doc="As in a belief's `views` and `next`.")
    camera_m: tuple[float, ...] | None = setting(None, doc="Where the camera is in the world; null on a turntable.")


@attrs.frozen
class Info:
    objects: tuple[str, ...] = setting(doc="The names in the library.")
    method: str = setting(doc="The method's name.")
    versions: dict[str, str] = setting(doc="The version of each package in use.")
    viewpoints: tuple[Place, ...] = setting((), doc="Where the rig can look from, once it is known.")
    hands_free: bool = setting(False, doc="Whether placing an object starts a run.")
    extractors: tuple[str, ...] = setting((), doc="The extractors that really run. None while the library is empty.")
    has_depth: bool = setting(False, doc="Whether the camera gives depth.")


@attrs.frozen
class Listed:
    """One object in one resting pose."""

    id: str = setting(doc="The entry's id, as in an overlay and in `image/entry/ID`.")
    name: str = setting(doc="The object's name.")
    resting_pose: str | None = setting(doc="The resting pose's name.")
    photos: int = setting(doc="How many photos it was taught from.")
    surface: bool = setting(doc="Whether it has a mesh or a point cloud.")
    sample: int = setting(0, doc="Counts the entries that share a name and a resting pose.")
    marks: int = setting(0, doc="How many places on it are marked for inspection.")


@attrs.frozen
class Note:
    objects: tuple[str, ...] = setting(doc="The objects concerned.")
    text: str = setting(doc="The advice, such as that they look alike.")


@attrs.frozen
class Listing:
    entries: tuple[Listed, ...] = setting(doc="What the library holds.")
    advice: tuple[Note, ...] = setting((), doc="Filled in while the rig is idle.")


@attrs.frozen
class Health:
    ok: bool = setting(doc="Whether it works.")
    driver: str = setting(doc="The driver's name.")
    error: str | None = setting(None, doc="What is wrong, and what to do; left out while it works.")
    alarm: bool = setting(False, doc="Whether it is waiting for `request/unlock`.")


@attrs.frozen
class Goal:
    id: str = setting(doc="Names the move. The device's reply echoes it.")
    angle_deg: float | None = setting(None, doc="For a table: the angle, anticlockwise from above; not wrapped at 360.")
    world_from_camera: Matrix | None = setting(
        None, doc="For an arm: 4x4 rows, in metres. The camera's x is right, y down and z forward."
    )
    world_from_flange: Matrix | None = setting(None, doc="For an arm: the same goal, for its flange.")
    speed_deg_s: float | None = setting(
        None, doc="For a table that reports its angle: turn no faster than this, and report. Null in a plain move."
    )


@attrs.frozen
class Angle:
    id: str = setting(doc="The id of the move that is under way.")
    angle_deg: float = setting(doc="Where the table is.", low=-1e12, high=1e12)
    time_s: float = setting(doc="When it was there, on any steady clock of the device's.", low=-1e12, high=1e12)


@attrs.frozen
class Reply:
    id: str = setting(doc="The move's id.")
    result: Literal["reached", "refused", "fault"] = setting(
        doc="`reached` once still; `refused` if out of reach and nothing moved; `fault` ends the run."
    )
    angle_deg: float | None = setting(None, doc="The angle really reached. Left out, the goal.")
    world_from_flange: Matrix | None = setting(None, doc="The pose really reached. Left out, the goal.")
    reason: str = setting("", doc="Why it refused, or what failed.")


@attrs.frozen
class Halt:
    """Stop at once."""
