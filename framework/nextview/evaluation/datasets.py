"""Where episodes come from: a folder of recordings, a BOP data set, or the simulator."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import attrs
from natsort import natsorted

from nextview.base.documents import parse_json
from nextview.base.errors import NextviewError
from nextview.base.parallel import parallel_map
from nextview.base.settings import structure, unknown_name
from nextview.base.videos import is_video
from nextview.evaluation.bop import BopSet
from nextview.evaluation.episodes import Episode, Truth, sampled
from nextview.library.file_names import listing, photos_among
from nextview.library.sources import Source
from nextview.library.store import Library
from nextview.plugin.registry import Registry
from nextview.rig import Camera, DriverContext, Rig, Simulated

MAX_EPISODES = 100_000

# The simulator as an inspection station: the camera and the lamp are fixed, and the part stands alone.
FAULTY_PARTS: dict[str, Any] = {
    "objects": "household",
    "faulty": 0.5,
    "strangers": 0.1,
    "occluders": 0,
    "off_axis": 0.06,
    "fixed_camera": True,
    "backdrop": "light",
    "lamp_deg": 0,
    "exposure": 0.2,
    "white_balance": 0.05,
}

_SIM = "sim:"
_SIMULATED_EPISODES = 100
_LESSON_SHARES = 16


@attrs.frozen
class Recordings:
    folder: Path

    def episodes(self, count: int | None, seed: int) -> list[Episode]:
        """All the recordings that truth.json lists, or a seeded sample of them."""
        path = self.folder / "truth.json"
        try:
            listed = parse_json(path.read_bytes())
        except OSError as error:
            raise NextviewError(f"cannot read {path}: {error.strerror}") from None
        except ValueError as error:
            raise NextviewError(f"{path} is not valid JSON: {error}") from None
        if not isinstance(listed, dict) or not listed:
            raise NextviewError(f"{path} must map each recording's name to a list of the objects in it")
        names = natsorted(listed)
        for name in names:
            if not (self.folder / "recordings" / name).exists():
                raise NextviewError(f"{path} lists {name!r}, which is not in {self.folder / 'recordings'}")
        episodes = [Episode(name, _truths(listed[name], f"{path}: {name}")) for name in names]
        inspected = any("fault" in each for name in names for each in listed[name])
        return sampled([attrs.evolve(each, inspected=inspected) for each in episodes], count, seed)

    def lessons(self, scratch: Path) -> Sequence[Path | Source]:
        return [] if self.samples() and not (self.folder / "objects").exists() else [self.folder / "objects"]

    def samples(self) -> dict[str, list[Path]]:
        """By object, what is in samples/NAME/: each folder, video and photo is one good sample."""
        folders = listing(self.folder / "samples") if (self.folder / "samples").is_dir() else []
        paths = {folder.name: listing(folder) for folder in folders if folder.is_dir()}
        return {
            name: [*(path for path in own if path.is_dir() or is_video(path)), *photos_among(own)]
            for name, own in paths.items()
        }

    def rig(self, episode: Episode, registry: Registry) -> Rig:
        return Rig.replaying(self.folder / "recordings" / episode.name, registry)


@attrs.frozen
class Simulation:
    settings: Any  # the simulator's

    def episodes(self, count: int | None, seed: int) -> list[Episode]:
        first, inspected = self.settings.first_episode, bool(getattr(self.settings, "faulty", 0))
        return [Episode(str(first + index), inspected=inspected) for index in range(count or _SIMULATED_EPISODES)]

    def lessons(self, scratch: Path) -> Sequence[Path | Source]:
        """Their photos go through files, since those of a thousand objects would fill a gigabyte of memory."""

        def render(share: int) -> list[Source]:
            camera = cast(Simulated, self._camera(0, Registry.installed()))
            sources = camera.lessons(slice(share, None, _LESSON_SHARES))
            return [_on_disk(source, scratch / f"{share}-{index}") for index, source in enumerate(sources)]

        return [source for part in parallel_map(render, range(_LESSON_SHARES), "Rendering") for source in part]

    def rig(self, episode: Episode, registry: Registry) -> Rig:
        return Rig(episode.name, self._camera(int(episode.name), registry))

    def _camera(self, episode: int, registry: Registry) -> Camera:
        settings = attrs.evolve(self.settings, first_episode=episode)
        return cast(Camera, registry.in_role("simulator").build(settings, DriverContext("sim")))


Dataset = Recordings | BopSet | Simulation


def open_dataset(name: str | Path, seed: int, sim: Mapping[str, Any], registry: Registry) -> Dataset:
    if isinstance(name, str) and name.startswith(_SIM):
        kind = name.removeprefix(_SIM)
        scene = FAULTY_PARTS if kind == "faults" else {"scene" if kind == "table" else "objects": kind}
        values = {**scene, "seed": seed, **sim, "real_time": False}
        return Simulation(registry.in_role("simulator").configure(values, Path.cwd(), "sim"))
    folder = Path(name).expanduser().resolve()
    if not folder.is_dir():
        raise NextviewError(f"{name} is not a data set's folder, nor a simulated set such as sim:household")
    if sim:
        raise NextviewError(f"sim.{next(iter(sim))} is for a simulated set, and {name} is a folder")
    return (None if (folder / "truth.json").exists() else BopSet.at(folder)) or Recordings(folder)


def truth_of(episode: Episode, rig: Rig) -> tuple[Truth, ...]:
    """After the run."""
    return _truths(cast(Simulated, rig.camera).truth(), "sim") if episode.truth is None else episode.truth


def check_taught(truths: Sequence[Truth], library: Library, where: str) -> None:
    """Scoring against the wrong library would only give a page of failures."""
    for truth in truths:
        if truth.object and truth.object not in library.names:
            raise NextviewError(f"{where}: {unknown_name('object', truth.object, library.names)}")


def _truths(listed: object, where: str) -> tuple[Truth, ...]:
    if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise NextviewError(f'{where} must be a list such as [{{"object": "mug", "yaw_deg": 40}}]')
    fields = attrs.fields_dict(Truth)
    return tuple(structure(Truth, {key: each[key] for key in fields if key in each}, where) for each in listed)


def _on_disk(source: Source, folder: Path) -> Source:
    folder.mkdir()
    photos = dict(source.photos)
    for angle, photo in source.photos.items():
        if isinstance(photo, bytes):
            photos[angle] = path = folder / f"{angle}.png"
            path.write_bytes(photo)
    return attrs.evolve(source, photos=photos)
