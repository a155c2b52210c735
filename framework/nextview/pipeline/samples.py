"""An object's good samples: turns a further one to their yaw, and says how small a fault they let one find."""

from collections.abc import Sequence

import attrs

from nextview.base.images import read_image
from nextview.core.messages import Request
from nextview.core.views import Frame, Layout, Setup
from nextview.library.sources import Source
from nextview.library.store import Entry, Library
from nextview.pipeline import sides
from nextview.pipeline.recogniser import Recogniser
from nextview.pipeline.search import Search


def zero_deg(library: Library, earlier: Sequence[Entry], source: Source) -> tuple[float, str | None]:
    """The angle in the new sample's own spin at which it shows the object's yaw 0, and a note for the user."""
    if len(earlier[0].photos) < 2 and len(source.photos) < 2:
        return next(iter(source.photos)), None
    if not earlier[0].photos:
        return 0.0, None
    alone, photos = attrs.evolve(library, entries=(earlier[0],)), list(source.photos.values())
    search = Search(Recogniser(alone, ready=False), Setup(Layout.ring(list(source.photos))), Request())
    step = search.begin()
    while step.move:
        step = search.observe(Frame(read_image(photos[step.move.index])), step.move)
    part = sides.part_of(search.state.tracks[0].belief, alone, source.name)
    assert part
    note = f"{source.name}: the new sample does not look like the first; if it is another object, teach with --replace"
    return -part.yaw_deg, None if step.decisions[0].object else note


def describe_gauge(recogniser: Recogniser, entry: Entry) -> str:
    stages = recogniser.for_inspecting
    samples = stages.context.library.samples(entry.name, entry.resting_pose)
    width_px = stages.smallest_fault_px(samples) if samples else None
    label = f"{entry.name} ({entry.resting_pose})" if entry.resting_pose else entry.name
    found = f"finds marks from {width_px:g} px across" if width_px else "cannot be sure to find a mark"
    return f"{label}: from {len(samples)} sample{'s' * (len(samples) != 1)}, inspection {found}"
