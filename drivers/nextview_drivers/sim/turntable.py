"""The simulated turntable: its lessons, and its episodes."""

from functools import cached_property
from typing import Any, get_args

import attrs
import cv2
import numpy as np

from nextview import Bools, Floats, Frame, Image, Layout, Setup, Source, Viewpoint, encode_image
from nextview.geometry import rigid, turn_z
from nextview.render import Scene, expose, noisy_depth
from nextview_drivers.sim.catalogue import RESTING_POSES, Catalogue, resting
from nextview_drivers.sim.faults import spoilt
from nextview_drivers.sim.household import Thing
from nextview_drivers.sim.settings import Backdrop, SimSettings
from nextview_drivers.sim.shutter import smeared
from nextview_drivers.sim.studio import Studio

_GOLDEN = (5**0.5 - 1) / 2
_LESSON, _EPISODE = 5, 6  # streams of random numbers


@attrs.frozen(eq=False)
class Placed:
    thing: Thing
    yaw_deg: float = 0.0
    at_m: complex = 0j  # x + iy, from the axis

    @property
    def pose(self) -> Floats:
        return rigid(None, (self.at_m.real, self.at_m.imag, 0)) @ turn_z(self.thing.front_deg + self.yaw_deg)


@attrs.frozen(eq=False)
class Spin:
    """Objects on the table, in a studio. The first is the one to recognise."""

    placed: tuple[Placed, ...]
    studio: Studio
    settings: SimSettings
    seed: tuple[int, ...]

    @cached_property
    def _scene(self) -> Scene:
        return Scene([(each.thing.model, each.pose) for each in self.placed])

    def photo(self, table_deg: float, speed_deg_s: float = 0.0) -> Image:
        light = self.studio.light_from(self._scene, table_deg)
        if speed_deg_s:
            turns_deg = speed_deg_s * self.settings.exposure_s, speed_deg_s * self.settings.readout_s
            light = smeared(light, self.studio.look(self._scene, table_deg), self.studio.camera, *turns_deg)
        return expose(light, self._rng(table_deg), self.settings.noise, bool(self.settings.mono))

    def frame(self, table_deg: float, speed_deg_s: float = 0.0) -> Frame:
        if not self.settings.depth:
            return Frame(self.photo(table_deg, speed_deg_s))
        sight = self.studio.look(self._scene, table_deg)
        depth_m = noisy_depth(sight.depth_m, sight.facing, self._rng(table_deg, 1))
        return Frame(self.photo(table_deg), depth_m, self.studio.camera.intrinsics)

    def mask(self, table_deg: float, *, whole: bool = False) -> Bools:
        """(H, W) where the object shows; with `whole`, also where it is hidden."""
        scene = attrs.evolve(self, placed=self.placed[:1])._scene if whole else self._scene
        return np.asarray(self.studio.look(scene, table_deg).body == 0)

    def _rng(self, table_deg: float, stream: int = 0) -> np.random.Generator:
        return np.random.default_rng([*self.seed, stream, round(table_deg * 100) % 36_000])


@attrs.define(eq=False)
class TurntableEpisode:
    """`spin` and its `answer`. If the object is swapped, the run's first frame shows `before` instead."""

    setup: Setup
    spin: Spin
    answer: list[dict[str, Any]]
    before: "TurntableEpisode | None" = None
    _captured: int = 0

    def truth(self) -> list[dict[str, Any]]:
        return self._present.answer

    def reach(self, viewpoint: Viewpoint) -> Viewpoint:
        return viewpoint

    def capture(self, viewpoint: Viewpoint, speed_deg_s: float = 0.0) -> Frame:
        self._captured += 1
        return self._present.spin.frame(viewpoint.angle_deg or 0.0, speed_deg_s)

    @property
    def _present(self) -> "TurntableEpisode":
        return self.before if self.before and self._captured < 2 else self


class Turntable:
    def __init__(self, settings: SimSettings) -> None:
        parts = settings.objects == "parts"
        self.settings = settings = attrs.evolve(
            settings,
            mono=parts if settings.mono is None else settings.mono,
            fixed_camera=parts if settings.fixed_camera is None else settings.fixed_camera,
        )
        self.has_depth = settings.depth
        table = settings.speed_deg_s, settings.settle_s, 0, settings.acceleration_deg_s2 or np.inf
        self._layout = Layout.ring(_angles_deg(settings.step_deg), *table)
        self._catalogue = Catalogue(settings)
        self._studio = Studio.as_taught(settings, self._catalogue.scale, settings.teaching_backdrop)

    def teaching_spin(self, index: int, pose: int = 0) -> Spin:
        """A taught object as its lesson shows it."""
        thing = resting(self._catalogue.taught(index), pose)
        return Spin((Placed(thing),), self._studio, self.settings, (self.settings.seed, _LESSON, index, pose))

    def lessons(self, share: slice = slice(None)) -> list[Source]:
        poses = range(self.settings.resting_poses)
        return [self._lesson(index, pose) for index in range(self._catalogue.count)[share] for pose in poses]

    def episode(self, index: int) -> TurntableEpisode:
        settings, seed = self.settings, (self.settings.seed, _EPISODE, index)
        # A stream for each purpose, so that changing one setting leaves the rest of each episode as it was.
        casting, lighting, nudging, crowding, swapping, spoiling = np.random.default_rng(seed).spawn(6)
        backdrop = str(casting.choice(get_args(Backdrop)))
        backdrop = backdrop if settings.backdrop == "any" else settings.backdrop
        calibrated = attrs.evolve(self._studio, backdrop=backdrop)
        studio = calibrated.relit(settings, lighting)
        if not settings.fixed_camera:
            studio = studio.nudged(settings, nudging)
        setup = Setup(
            self._layout,
            settings.depth,
            bool(settings.fixed_camera),
            Spin((), calibrated, settings, seed).photo(1) if settings.empty_photo else None,
            studio.camera.world_from_camera if settings.fixed_camera or settings.depth else None,
        )
        # Steps of the golden ratio keep the shares close to what was asked, over any run of episodes.
        lot = (0.5 + index * _GOLDEN) % 1
        if lot >= 1 - settings.empty:
            return TurntableEpisode(setup, Spin((), studio, settings, seed), [])
        subject, answer = self._subject(casting, stranger=lot < settings.strangers)
        if settings.faulty:
            subject, answer = self._spoilt(spoiling, subject, answer)
        subjects = [subject]
        if swapping.random() < settings.swaps:
            first, first_answer = self._subject(swapping, stranger=False, unlike=subject.thing.name)
            subjects.append(first)
        occluders = self._occluders(crowding, subjects)
        episode = TurntableEpisode(setup, Spin((subject, *occluders), studio, settings, seed), [answer])
        if len(subjects) > 1:
            episode.before = TurntableEpisode(setup, Spin((first, *occluders), studio, settings, seed), [first_answer])
        return episode

    def _lesson(self, index: int, pose: int) -> Source:
        settings, spin = self.settings, self.teaching_spin(index, pose)
        frames = {angle: spin.frame(angle) for angle in _angles_deg(settings.teaching_step_deg)}
        photos = {angle: np.asarray(frame.colour) for angle, frame in frames.items()}
        bad = np.random.default_rng(spin.seed).permutation(list(photos))[: settings.spoilt_photos]
        for order, angle in enumerate(bad):
            photo = photos[angle]
            blurred = cv2.GaussianBlur(photo, (0, 0), settings.width / 100)
            photos[angle] = np.asarray(cv2.convertScaleAbs(photo, alpha=3) if order % 2 else blurred, np.uint8)
        return Source(
            spin.placed[0].thing.name,
            {angle: encode_image(photo) for angle, photo in photos.items()},
            encode_image(attrs.evolve(spin, placed=()).photo(0)) if settings.empty_photo else None,
            frames=frames if settings.depth else {},
            world_from_camera=spin.studio.camera.world_from_camera,
            resting_pose=RESTING_POSES[pose] if settings.resting_poses > 1 else None,
        )

    def _taught(self, rng: np.random.Generator, unlike: list[str]) -> Thing | None:
        things = map(self._catalogue.taught, rng.permutation(self._catalogue.count).tolist())
        return next((thing for thing in things if thing.name not in unlike), None)

    def _subject(self, rng: np.random.Generator, stranger: bool, unlike: str = "") -> tuple[Placed, dict[str, Any]]:
        settings, (turn, away, bearing, lying) = self.settings, rng.random(4)
        pose, taught = int(lying * settings.resting_poses), None if stranger else self._taught(rng, [unlike])
        thing = resting(taught or self._catalogue.stranger(rng, settings.relatives), pose)
        width_m = np.ptp(thing.model.box, axis=0)[:2].max()
        placed = Placed(
            thing, round(turn * 360, 2) % 360, away * settings.off_axis * width_m * np.exp(2j * np.pi * bearing)
        )
        return placed, {
            "object": taught and thing.name,
            "yaw_deg": float(placed.yaw_deg),
            "symmetry": thing.symmetry,
            "resting_pose": RESTING_POSES[pose] if settings.resting_poses > 1 else None,
            "offset_m": [round(float(placed.at_m.real), 4), round(float(placed.at_m.imag), 4)],
            "note": thing.name,
        }

    def _spoilt(self, rng: np.random.Generator, good: Placed, answer: dict[str, Any]) -> tuple[Placed, dict[str, Any]]:
        faults, part, fault, table_deg = self.settings.faults, good, None, None
        if answer["object"] and rng.random() < self.settings.faulty:
            fault = faults[rng.integers(len(faults))]
            thing, bearing_deg = spoilt(good.thing, fault, rng, self._catalogue.scale)
            part = attrs.evolve(good, thing=thing)
            if bearing_deg is not None:  # the camera's is -90
                table_deg = round(-90 - bearing_deg - thing.front_deg - good.yaw_deg) % 360
        return part, answer | {"fault": fault, "fault_table_deg": table_deg}

    def _occluders(self, rng: np.random.Generator, subjects: list[Placed]) -> list[Placed]:
        """Spread round the table, touching nothing, and each further from the axis than the object is."""
        count, start, placed = int(rng.integers(self.settings.occluders + 1)), rng.random(), list(subjects)
        step_m = 0.005 * self._catalogue.scale
        for order in range(count):
            known = rng.random() < self.settings.taught_occluders
            taught = self._taught(rng, [each.thing.name for each in placed]) if known else None
            thing = taught or self._catalogue.stranger(rng)
            outwards = np.exp(2j * np.pi * (start + (order + rng.uniform(-0.25, 0.25)) / count))
            clear = [(each.at_m, _radius_m(each.thing) + _radius_m(thing)) for each in placed]
            away_m = max(abs(each.at_m) for each in subjects) + _radius_m(thing) + rng.uniform(2, 6) * step_m
            while any(abs(away_m * outwards - at_m) < gap_m for at_m, gap_m in clear):
                away_m += step_m
            placed.append(Placed(thing, rng.uniform(0, 360), away_m * outwards))
        return placed[len(subjects) :]


def _angles_deg(step_deg: float) -> list[float]:
    count = round(360 / step_deg)
    return [round(360 * step / count, 4) for step in range(count)]


def _radius_m(thing: Thing) -> float:
    return float(np.hypot(*thing.model.surface.vertices[:, :2].T).max())
