"""Data sets and results in the formats of the BOP benchmark (Hodan et al., 2018). Each image is an episode."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from nextview import geometry
from nextview.base.errors import NextviewError
from nextview.core.messages import Guess
from nextview.evaluation.episodes import Episode, Truth, sampled
from nextview.library.sources import Source
from nextview.plugin.registry import Registry
from nextview.rig import Rig

_MODELS = ("models", "models_cad")  # T-LESS has the second
_LEAST_VISIBLE = 0.1  # BOP does not ask for an object that shows less


@attrs.frozen
class BopSet:
    models: Path
    split: Path

    @classmethod
    def at(cls, folder: Path) -> "BopSet | None":
        """`folder` is a data set, whose test split is taken, or else one of its splits."""
        for root in (folder, folder.parent):
            for models in (root / name for name in _MODELS if any((root / name).glob("obj_*.ply"))):
                splits = [*sorted(root.glob("test*")), *sorted(root.glob("val*"))] if root == folder else [folder]
                for split in (each for each in splits if any(each.glob("*/scene_camera.json"))):
                    return cls(models, split)
        return None

    def episodes(self, count: int | None, seed: int) -> list[Episode]:
        """The images that the benchmark's targets list, if the set has those, and otherwise all."""
        lists = sorted(self.split.parent.glob(f"{self._kind}_targets_bop*.json"))
        try:
            targets = {(each["scene_id"], each["im_id"]) for each in _read(lists[0])} if lists else None
            scenes = sorted(each.parent for each in self.split.glob("*/scene_camera.json"))
            episodes = [each for scene in scenes for each in _episodes(scene, targets)]
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            raise NextviewError(f"{self.split} is not as BOP lays a data set out: {error!r}") from None
        if not episodes:
            raise NextviewError(f"{self.split} has none of the images that its data set lists")
        return sampled(episodes, count, seed)

    def lessons(self, scratch: Path) -> Sequence[Path | Source]:
        surfaces = {
            path.stem: Source(path.stem, surface=path).surface_m("mm")[0]
            for path in sorted(self.models.glob("obj_*.ply"))
        }
        return [Source(name, surface=surface) for name, surface in surfaces.items()]

    def rig(self, episode: Episode, registry: Registry) -> Rig:
        scene, image = episode.name.split("/")
        return Rig.replaying(self.split / scene, registry, frame=int(image))

    def write_results(self, folder: Path, method: str, runs: Iterable[tuple[str, float, Sequence[Guess]]]) -> None:
        """`runs` gives each episode's name, its time and its estimates. BOP reads the names in the file's name."""
        method, dataset = (re.sub(r"[^A-Za-z0-9]", "", each) for each in (method, self.split.parent.name))
        with (folder / f"nextview-{method}_{dataset}-{self.split.name.replace('_', '-')}.csv").open(
            "w", newline=""
        ) as file:
            rows = csv.writer(file, lineterminator="\n")
            rows.writerow(["scene_id", "im_id", "obj_id", "score", "R", "t", "time"])
            for name, time_s, estimates in runs:
                for each in (each for each in estimates if re.fullmatch(r"obj_\d+", each.object)):
                    pose = np.array(each.pose)
                    turn, shift = (
                        " ".join(f"{x:.6f}" for x in part.ravel()) for part in (pose[:3, :3], 1000 * pose[:3, 3])
                    )
                    rows.writerow(
                        [*map(int, name.split("/")), int(each.object[4:]), each.confidence, turn, shift, time_s]
                    )

    @property
    def _kind(self) -> str:
        return self.split.name.split("_")[0]


def _episodes(scene: Path, targets: set[tuple[int, int]] | None) -> Iterable[Episode]:
    """A split whose truth is not published still gives results."""
    truths: dict[str, Any] = _read(path) if (path := scene / "scene_gt.json").exists() else {}
    infos: dict[str, Any] = _read(path) if (path := scene / "scene_gt_info.json").exists() else {}
    for image in _read(scene / "scene_camera.json"):
        if targets is None or (int(scene.name), int(image)) in targets:
            listed = truths.get(image, ())
            shown = [each["visib_fract"] for each in infos[image]] if listed and image in infos else [1.0] * len(listed)
            found = tuple(_truth(each, share) for each, share in zip(listed, shown, strict=True))
            yield Episode(f"{scene.name}/{int(image)}", found, scored=image in truths)


def _truth(listed: dict[str, Any], visible: float) -> Truth:
    pose = geometry.rigid(np.reshape(listed["cam_R_m2c"], (3, 3)), np.divide(listed["cam_t_m2c"], 1000))
    return Truth(f"obj_{listed['obj_id']:06d}", pose=tuple(map(tuple, pose.tolist())), hidden=visible < _LEAST_VISIBLE)


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise NextviewError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise NextviewError(f"{path} is not valid JSON: {error}") from None
