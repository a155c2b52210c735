from pathlib import Path
from typing import Literal, get_args

import attrs

from nextview import NextviewError, setting
from nextview_drivers.sim.table_settings import TableSettings

MAX_OBJECTS = 1000
Backdrop = Literal["light", "dark", "busy"]
Fault = Literal["mark", "stain", "dent", "missing", "extra", "colour", "size"]


@attrs.frozen
class SimSettings:
    """Each episode draws its light, nudge and placing evenly from within the limits given here."""

    scene: Literal["turntable", "table"] = setting("turntable", doc="One object on a turntable, or several on a table.")
    seed: int = setting(0, doc="Seeds the objects and the episodes.", low=0)
    first_episode: int = setting(0, doc="The number of the first episode; each run takes the next.", low=0)
    objects: Literal["household", "look-alikes", "parts", "machined"] = setting(
        "household", doc="The set of generated objects."
    )
    count: int = setting(12, doc="How many of them are taught.", low=1, high=MAX_OBJECTS)
    meshes: tuple[Path, ...] = setting(
        (), doc="Mesh files, or folders of them, to teach in place of generated objects."
    )
    resting_poses: int = setting(1, doc="With 2, each object is taught and shown on its side too.", low=1, high=2)

    strangers: float = setting(0.2, doc="The share of episodes that show an object never taught.", low=0, high=1)
    relatives: float = setting(0.5, doc="The share of strangers from a taught object's family, if any.", low=0, high=1)
    empty: float = setting(0.0, doc="The share of episodes that show a bare table.", low=0, high=1)
    swaps: float = setting(0.0, doc="The share whose first view shows another object than the rest.", low=0, high=1)
    faulty: float = setting(0.0, doc="The share of the taught objects shown that have a fault.", low=0, high=1)
    faults: tuple[Fault, ...] = setting(get_args(Fault), doc="The kinds of fault, which are equally likely.")
    occluders: int = setting(3, doc="Up to this many other objects stand round the object.", low=0, high=6)
    taught_occluders: float = setting(0.3, doc="The share of occluders that are taught objects.", low=0, high=1)
    off_axis: float = setting(0.1, doc="How far the object stands off the axis, in its own widths.", low=0, high=0.5)

    exposure: float = setting(0.5, doc="The change in brightness since teaching, in stops.", low=0, high=3)
    white_balance: float = setting(0.2, doc="The change in the gains of red and blue, in stops.", low=0, high=1)
    lamp_deg: float = setting(40.0, doc="How far the lamp has moved round the table.", low=0, high=180)
    shadows: bool = setting(True, doc="Whether objects cast shadows.")
    backdrop: Literal["light", "dark", "busy", "any"] = setting("any", doc="Behind episodes; `any` draws one for each.")
    teaching_backdrop: Backdrop = setting("light", doc="Behind the teaching photos.")
    empty_photo: bool = setting(False, doc="Whether lessons and runs come with a photo of the bare table.")
    teaching_step_deg: float = setting(20.0, doc="The turn between teaching photos.", low=0.5, high=180)
    spoilt_photos: int = setting(0, doc="In each lesson, this many photos are blurred or overexposed.", low=0)

    width: int = setting(320, doc="Of a frame, in pixels.", low=32, high=4096)
    height: int = setting(240, doc="Of a frame, in pixels.", low=32, high=4096)
    mono: bool | None = setting(None, doc="A grey camera. Left out, true for `parts` only.")
    depth: bool = setting(False, doc="Whether the camera also gives depth, with a Kinect's noise.")
    noise: float = setting(2.0, doc="The sensor's noise, in grey levels.", low=0, high=50)
    fixed_camera: bool | None = setting(
        None, doc="Never nudge the camera, and say so. Left out, true for `parts` only."
    )
    nudge_scale: float = setting(0.06, doc="The change in the image's scale since teaching.", low=0, high=0.3)
    nudge_shift: float = setting(0.04, doc="The shift of the image, as a share of the frame.", low=0, high=0.2)
    nudge_elevation_deg: float = setting(2.0, doc="The change in the camera's elevation.", low=0, high=10)

    step_deg: float = setting(20.0, doc="The turn between the viewpoints that the table offers.", low=0.5, high=180)
    speed_deg_s: float = setting(60.0, doc="The table's speed.", low=0.01)
    acceleration_deg_s2: float | None = setting(None, doc="The table's. Left out, it is at speed at once.", low=0.01)
    settle_s: float = setting(0.3, doc="The wait after each move.", low=0)
    fps: float | None = setting(
        None, doc="With this, the camera films, and the table need not stop for a view.", low=1, high=1000
    )
    exposure_s: float = setting(0.004, doc="With `fps`, the time of each exposure, which blurs.", low=0, high=1)
    readout_s: float = setting(0.015, doc="With `fps`, the rolling shutter's time from top to bottom.", low=0, high=1)
    delay_s: float = setting(0.02, doc="With `fps`, the time that a frame takes to arrive.", low=0, high=4)
    view_s: float = setting(
        0.06, doc="With `fps` and not in `real_time`, how long the table turns on while a view is taken in.", low=0
    )
    real_time: bool = setting(True, doc="Whether moves take their time. `evaluate` turns this off.")
    table: TableSettings = setting(TableSettings(), doc='The table and the arm, for scene = "table".')

    def __attrs_post_init__(self) -> None:
        if self.strangers + self.empty > 1:
            raise NextviewError(f"strangers ({self.strangers:g}) and empty ({self.empty:g}) must add up to at most 1")
        if not self.faults:
            raise NextviewError("faults must name at least one kind; for none, set faulty = 0")
