"""Which variant of a method searches for each entry of a library, and which entries a rig cannot see."""

from collections.abc import Iterable

import attrs
import numpy as np

from nextview.core.views import Layout
from nextview.library.store import Entry, Library
from nextview.plugin.method import MethodChoice
from nextview.plugin.registry import Registry

_NAMED = 5  # objects in a report, which must stay one line


@attrs.frozen
class Unseen:
    """The objects that runs leave out. False if there are none."""

    names: tuple[str, ...] = ()
    why: str = ""

    @classmethod
    def of(cls, entries: Iterable[Entry], why: str) -> "Unseen":
        return cls(tuple(dict.fromkeys(entry.name for entry in entries)), why)

    def __bool__(self) -> bool:
        return bool(self.names)

    def __str__(self) -> str:
        named, more = ", ".join(map(repr, self.names[:_NAMED])), len(self.names[_NAMED:])
        return (
            f"this rig cannot see {named}{f' and {more} more' * bool(more)}: {self.why}; "
            "nothing is called unknown while the library holds such objects"
        )


@attrs.frozen
class Coverage:
    """An entry with a surface is searched for by depth, if the camera has that, and any other by its photos."""

    sensor: str
    choice: MethodChoice
    searched: Library
    others: Library  # the entries that this variant cannot use
    photo_choice: MethodChoice | None  # the variant that can search for those beside it, on a turntable
    _has_depth: bool

    @classmethod
    def of(cls, library: Library, choice: MethodChoice, has_depth: bool, registry: Registry) -> "Coverage":
        surfaces = any(entry.surface for entry in library.entries)
        photos = any(entry.photos for entry in library.entries)
        sensor = registry.method(choice.name, "depth" if surfaces and (has_depth or not photos) else "colour").sensor
        usable = {entry.id for entry in library.entries if (entry.surface if sensor == "depth" else entry.photos)}
        searched = attrs.evolve(library, entries=tuple(entry for entry in library.entries if entry.id in usable))
        others = attrs.evolve(library, entries=tuple(entry for entry in library.entries if entry.id not in usable))
        variants = choice.by_sensor(registry) if others.entries else {}
        beside = variants.get("colour") if sensor == "depth" else None
        return cls(sensor, variants.get(sensor, choice), searched, others, beside, has_depth)

    def unseen(self, layout: Layout | None) -> Unseen:
        """A rig whose layout is not known yet is taken for a turntable."""
        if self.photo_choice and (layout is None or not np.isnan(layout.angles_deg).any()):
            return Unseen()
        if self.photo_choice:
            why = "objects taught from photos need a turntable"
        elif self.sensor == "colour" and not self._has_depth:
            why = "objects taught from meshes need a depth camera"
        else:
            used = "meshes" if self.sensor == "depth" else "photos"
            why = f"method {self.choice.name!r}, with these parts, uses only {used}"
        return Unseen.of(self.others.entries, why)
