"""What a user tells inspection about places on an object."""

from pathlib import Path

import attrs

from nextview.base.arrays import wrap_deg
from nextview.base.errors import NextviewError
from nextview.base.settings import unknown_name
from nextview.library.sources import checked_name, checked_roi
from nextview.library.store import Entry, Library, Mark

_SAME_DEG = 0.5


def mark(library: str | Path, name: str, *marks: Mark, resting_pose: str | None = None, clear: bool = False) -> Library:
    """Add marks to an object, each on one of its taught photos. With `clear`, they replace the earlier ones."""
    Library.open(library)  # which must exist
    with Library.changing(library) as change:
        samples = samples_of(change.library, name, resting_pose)
        new = [_on_a_photo(each, samples[0]) for each in marks]
        for entry in samples:
            kept = dict.fromkeys([*(() if clear else entry.marks), *(new if entry is samples[0] else ())])
            change.entries[change.entries.index(entry)] = attrs.evolve(entry, marks=tuple(kept))
    return Library.open(library)


def samples_of(library: Library, name: str, resting_pose: str | None) -> tuple[Entry, ...]:
    """As `Library.samples`, for names that a user gave."""
    name, resting_pose = checked_name(name), checked_name(resting_pose) if resting_pose else None
    if name not in library.names:
        raise unknown_name("object", name, library.names)
    if not (samples := library.samples(name, resting_pose)):
        poses = {entry.resting_pose for entry in library.entries if entry.name == name}
        raise unknown_name(f"resting pose of {name}", resting_pose or "", filter(None, poses))
    if not samples[0].photos:
        raise NextviewError(f"{name!r} has no photos to mark")
    return samples


def _on_a_photo(given: Mark, entry: Entry) -> Mark:
    if given.rule not in ("ignore", "require"):
        raise NextviewError(f"a mark's rule is ignore or require, not {given.rule!r:.40}")
    angles_deg = [photo.angle_deg for photo in entry.photos]
    nearest_deg = min(angles_deg, key=lambda angle_deg: abs(float(wrap_deg(angle_deg - given.angle_deg))))
    if not abs(wrap_deg(nearest_deg - given.angle_deg)) <= _SAME_DEG:
        raise NextviewError(
            f"{entry.name!r} has no photo at {given.angle_deg:g} degrees; the nearest is {nearest_deg:g}"
        )
    return Mark(given.rule, nearest_deg, checked_roi(given.box))
