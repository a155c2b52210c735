"""Adds objects to a library, and forgets them."""

import functools
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs

from nextview import geometry
from nextview.base.errors import NextviewError
from nextview.base.images import read_image, suffix_of
from nextview.base.logs import progress
from nextview.base.parallel import parallel_map
from nextview.base.settings import unknown_name
from nextview.core.contracts import Advice
from nextview.geometry.surfaces import Surface, cleaned
from nextview.library.damage import vouch_for
from nextview.library.file_names import mask_beside
from nextview.library.index import SURFACE
from nextview.library.rebuilding import unlisted
from nextview.library.sources import Source, checked_name, find_samples, find_sources
from nextview.library.store import Arrays, Change, Entry, Library, Photo
from nextview.pipeline import samples
from nextview.pipeline.recogniser import Recogniser
from nextview.vision.turning.spins import with_angles


@attrs.frozen
class Taught:
    library: Library
    entries: tuple[Entry, ...]  # the new ones
    advice: tuple[Advice, ...]


def teach(
    library: str | Path,
    *paths: str | Path | Source,
    name: str | None = None,
    resting_pose: str | None = None,
    reference_yaw_deg: float = 0.0,
    units: str | None = None,
    replace: bool = False,
    roi: Sequence[float] | None = None,
    add: bool = False,
) -> Taught:
    """Add the objects found under `paths`: all of them, or on any error none.

    `name` names a single object. `resting_pose` adds another way that an object may lie. The photo taken at
    `reference_yaw_deg` becomes the object's yaw 0. `units` is that of mesh and cloud files, where their size does
    not tell it. `roi` is the part of the photos that the object stays in: left, top, right and bottom, as fractions.
    With `add`, each spin, video or single photo is one more good sample of the object `name`, which may be new.
    """
    if add and (name is None or replace):
        raise NextviewError("--add needs --name, and does not go with --replace")
    sources = (find_samples if add else find_sources)(path for path in paths if not isinstance(path, Source))
    sources += [path for path in paths if isinstance(path, Source)]
    if not sources:
        raise NextviewError("there is nothing to teach; name a folder of photos, a video or a mesh")
    if name is not None:
        if len(sources) > 1 and not add:
            raise NextviewError(f"one name was given for {len(sources)} objects")
        sources = [attrs.evolve(source, name=name) for source in sources]
    sources = [
        attrs.evolve(source, resting_pose=source.resting_pose or resting_pose, roi=source.roi or roi)
        for source in sources
    ]
    if add and not all(source.photos or source.video for source in sources):
        raise NextviewError("--add takes photos and videos, and no meshes")
    _superseded(Library.open(library, missing_ok=True).entries, [] if add else sources, replace)
    heavy = any(source.surface is not None or source.frames or source.video for source in sources)
    check = functools.partial(_checked, units, reference_yaw_deg)
    checked = parallel_map(check, sources, "Checking", worth=12 if heavy else 200)
    sources, notes = [each.source for each in checked], [note for each in checked for note in each.notes]
    with Library.changing(library) as change:
        for entry in _superseded(change.entries, [] if add else sources, replace):
            change.entries.remove(entry)
        added = []
        for source in progress(sources, "Storing"):
            if earlier := add and change.library.samples(source.name, source.resting_pose):
                zero_deg, note = samples.zero_deg(change.library, earlier, source)
                notes += [Advice((source.name,), note)] if note else []
                sample = max(entry.sample for entry in earlier) + 1
                added.append(_store(change, attrs.evolve(source, surface=None), zero_deg, sample))
            else:
                added.append(_store(change, source, reference_yaw_deg))
        # Learning can fail too, so it comes before the change is made, and before anything is replaced.
        changed = change.library
        for entry, each in zip(added, checked, strict=True):
            vouch_for(changed, entry)
            if each.shape and entry.surface:
                geometry.Shape.of(changed, entry, each.shape)
        notes += advise(changed, added, gauge=add)
    taught = Library.open(library)
    if note := unlisted(taught):
        notes.append(Advice((), note))
    return Taught(taught, tuple(added), tuple(notes))


def advise(library: Library, entries: Sequence[Entry], gauge: bool = False) -> Iterable[Advice]:
    """What the default method has to say about some entries. Building it also fills its cache for the first run.

    With `gauge`, the same goes for its inspector.
    """
    recogniser = Recogniser(library, has_depth=any(entry.surface for entry in entries), ready=False)
    damage, advice = recogniser.damage, recogniser.advise(entries)
    if gauge:
        advice.append(Advice((entries[0].name,), samples.describe_gauge(recogniser, entries[0])))
    return [Advice(tuple(entry.name for entry in damage.entries), str(damage)), *advice] if damage else advice


def forget(library: str | Path, *names: str, resting_pose: str | None = None) -> Library:
    """Remove objects, or only one resting pose of each. Empty text means the pose that has no name."""
    Library.open(library)  # which must exist
    resting_pose = resting_pose and checked_name(resting_pose)
    with Library.changing(library) as change:
        for name in dict.fromkeys(map(checked_name, names)):
            entries = [entry for entry in change.entries if entry.name == name]
            if not entries:
                raise unknown_name("object", name, {entry.name for entry in change.entries})
            poses = [entry.resting_pose or "" for entry in entries]
            if resting_pose is not None and resting_pose not in poses:
                raise unknown_name(f"resting pose of {name}", resting_pose, filter(None, poses))
            for entry in entries:
                if resting_pose in (None, entry.resting_pose or ""):
                    change.entries.remove(entry)
    return Library.open(library)


def _superseded(entries: Iterable[Entry], sources: Iterable[Source], replace: bool) -> list[Entry]:
    taught: set[tuple[str, str | None]] = set()
    for source in sources:
        if (source.name, source.resting_pose) in taught:
            raise NextviewError(f"two of the objects to teach are named {source.name!r}")
        taught.add((source.name, source.resting_pose))
    clashes = [entry for entry in entries if (entry.name, entry.resting_pose) in taught]
    if clashes and not replace:
        raise NextviewError(
            f"{clashes[0].name!r} is already in the library; overwrite it with --replace, "
            "add a good sample with --add, or add another resting pose with --pose"
        )
    return clashes


@attrs.frozen
class _Checked:
    source: Source  # with its angles found, and its surface read or built
    shape: Arrays | None  # analysed before it is stored, so that the library never holds a surface that cannot be used
    notes: tuple[Advice, ...]


def _checked(units: str | None, reference_yaw_deg: float, source: Source) -> _Checked:
    files = [photo for photo in source.photos.values() if isinstance(photo, Path)]
    masks = [mask for mask in map(mask_beside, files) if mask]
    for mask in masks:
        if read_image(mask).max() < 128:
            raise NextviewError(f"{mask} has no white; a mask is white where the object is, and black elsewhere")
    files += masks
    with ThreadPoolExecutor(2) as pool:  # decoding releases the GIL
        shapes = pool.map(lambda file: read_image(file, long_side=128).shape, files)
        aspects = sorted((shape[1] / shape[0], file) for file, shape in zip(files, shapes, strict=True))
    for aspect, file in aspects:
        usual, other = aspects[len(aspects) // 2]
        if abs(aspect / usual - 1) > 0.03:
            raise NextviewError(f"{file} has another shape than {other.name}; turn it, crop it alike, or remove it")
    if isinstance(source.empty_table, Path):
        read_image(source.empty_table, long_side=64)
    source, notes = with_angles(source)
    surface, note = source.surface_m(units)
    if surface is None and source.frames:
        turned = {angle - reference_yaw_deg: frame for angle, frame in source.frames.items()}
        surface = cleaned(geometry.surface_from_spin(turned, source.world_from_camera), source.name)
    if surface is None and not source.photos:
        raise NextviewError(f"{source.name!r} has no photos and no surface to teach")
    where = source.surface if isinstance(source.surface, Path) else source.name
    shape = geometry.analyse(surface, where) if surface else None
    advice = tuple(Advice((source.name,), text) for text in (*notes, note) if text)
    return _Checked(attrs.evolve(source, surface=surface, frames={}), shape, advice)


def _store(change: Change, source: Source, reference_yaw_deg: float, sample: int = 0) -> Entry:
    files: dict[str, Path | bytes] = {}

    def keep(stem: str, photo: Path | bytes) -> str:
        file = stem + (photo.suffix.lower() if isinstance(photo, Path) else suffix_of(photo))
        files[file] = photo
        return file

    turned = {round((angle - reference_yaw_deg) % 360, 4) % 360: photo for angle, photo in source.photos.items()}
    photos = []
    for angle, photo in sorted(turned.items()):
        stem, mask = f"{angle:07.3f}", mask_beside(photo) if isinstance(photo, Path) else None
        photos.append(Photo(keep(stem, photo), angle, keep(f"{stem}.mask", mask) if mask else None))
    empty_table = keep("empty", source.empty_table) if source.empty_table else None
    surface = None
    if isinstance(source.surface, Surface):
        files[surface := SURFACE] = source.surface.encode()
    entry = Entry("0", source.name, source.resting_pose, tuple(photos), empty_table, surface, source.roi, sample=sample)
    return change.add(attrs.evolve(entry, angle_sd_deg=source.angle_sd_deg), files)
