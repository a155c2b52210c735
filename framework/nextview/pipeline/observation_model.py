"""An observation model for a likelihood that has none, learnt by showing it the library's own objects."""

import functools
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from nextview import geometry
from nextview.base.arrays import Ints, wrap_deg
from nextview.base.images import read_image
from nextview.base.parallel import parallel_map
from nextview.core.belief import Belief, Track
from nextview.core.contracts import ObservationModel, State
from nextview.core.views import Frame, Layout, Setup
from nextview.library.store import Entry, Library

_VERSION = 1  # of what is cached
_SIDES = 18  # at most, for each entry
_TRIALS = 2  # for each side; one is partly hidden
_OBJECTS, _POSES = 4, 8  # that a model holds
_WIDTH_DEG = 12.0  # over which neighbouring sides share their counts
_UNCLEAR = -3  # no answer has half of the belief
_LONG_SIDE = 640

Judge = Callable[[Setup, Frame], Belief | None]  # the belief after only that frame


class LearntModel:
    """The outcome of a view is the answer that it would give alone."""

    def __init__(self, library: Library, key: object, judge: Callable[[], Judge], depth: bool) -> None:
        """`judge` is called in other processes. `key` must differ with the method's parts and their settings."""
        self._library = library
        self._entries = [entry for entry in library.entries if (entry.surface if depth else entry.photos)]

        def learn() -> dict[str, Ints]:
            # Each task builds the method again, so there are few of them.
            shares = [self._entries[start::8] for start in range(min(len(self._entries), 8))]
            task = functools.partial(_trials, library, judge, depth)
            return {"trials": np.vstack(parallel_map(task, shares, "Learning the observation model", worth=6))}

        self._trials = library.cached(None, ("observations", _VERSION, key), learn)["trials"]

    def __call__(self, track: Track, state: State) -> ObservationModel:
        """For the likeliest poses of the likeliest answers. The outcomes are those answers, another, and none."""
        belief, table = track.belief, track.belief.hypotheses
        answers = np.argsort(-belief.answers, kind="stable")[:_OBJECTS]
        answers = np.where(answers < len(table.names), answers, answers - len(belief.answers))
        answers = answers[np.isin(answers, table.objects)]
        rows, mass, probability, angles_deg = [], [], [], _angles_deg(track, state)
        for answer in answers:
            own = np.flatnonzero(table.objects == answer)
            own = own[np.argsort(-belief.log_p[own], kind="stable")[:_POSES]]
            weights = np.exp(belief.log_p[own] - belief.log_p[own].max(initial=-1e300)) + 1e-300
            _, shown_deg, said = self._trials[self._trials[:, 0] == answer].T
            outcomes = np.column_stack(
                [said[:, None] == answers, ~np.isin(said, [*answers, _UNCLEAR]), said == _UNCLEAR]
            )
            apart = wrap_deg((table.yaw_deg[own, None] + angles_deg)[..., None] - shown_deg)
            counts = np.exp(-0.5 * np.square(np.nan_to_num(apart) / _WIDTH_DEG)) @ outcomes + 0.3 / outcomes.shape[1]
            rows.append(own)
            mass.append(belief.answers[answer] * weights / weights.sum())
            probability.append(counts / counts.sum(2, keepdims=True))
        return ObservationModel(np.concatenate(rows), np.concatenate(probability), mass=np.concatenate(mass))


def _angles_deg(track: Track, state: State) -> np.ndarray:
    """(V,) table angles; for a moving camera, the turn of the table that would show the same side."""
    layout = state.setup.layout
    if layout.viewpoints[0].angle_deg is not None or track.position_m is None:
        return layout.angles_deg
    poses = [np.eye(4) if each.world_from_camera is None else each.world_from_camera for each in layout.viewpoints]
    x, y, _ = (np.array(poses)[:, :3, 3] - track.position_m).T
    return np.asarray(-np.degrees(np.arctan2(y, x)))


def _trials(library: Library, judge: Callable[[], Judge], depth: bool, entries: list[Entry]) -> Ints:
    """(N, 3) the object shown, the side shown in degrees, and the answer."""
    judged, rows = judge(), []
    for entry in entries:
        rng = np.random.default_rng(list(entry.name.encode()))
        for shown_deg, setup, frame in (_renders if depth else _photos)(library, entry, rng):
            belief = judged(setup, frame)
            verdict = belief.verdict() if belief else None
            said = (
                belief.hypotheses.objects[verdict.hypothesis]
                if belief and verdict and verdict.confidence > 0.5
                else _UNCLEAR
            )
            rows.append((library.names.index(entry.name), round(shown_deg), said))
    return np.array(rows)


def _photos(library: Library, entry: Entry, rng: np.random.Generator) -> Iterator[tuple[float, Setup, Frame]]:
    """Taught photos, moved a little and relit, as another day would show them."""
    setup = Setup(Layout.ring([photo.angle_deg for photo in entry.photos]))
    for photo in entry.photos[:: (len(entry.photos) - 1) // _SIDES + 1]:
        image = read_image(library.folder(entry) / photo.file, long_side=_LONG_SIDE)
        size = np.array(image.shape[1::-1])
        for trial in range(_TRIALS):
            warp = np.eye(2, 3) * rng.uniform(0.9, 1.1)
            warp[:, :2] += rng.normal(0, 0.04, (2, 2))
            warp[:, 2] = size / 2 - warp[:, :2] @ size / 2 + rng.normal(0, 0.02, 2) * size
            moved = cv2.warpAffine(image, warp, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
            shown = (moved * rng.uniform(0.8, 1.2) + rng.normal(0, 3, moved.shape)).clip(0, 255).astype(np.uint8)
            if trial % 2:
                left = int(size[0] * rng.uniform(0.1, 0.55))
                shown[:, left : left + size[0] // 3] = rng.integers(256)
            yield photo.angle_deg, setup, Frame(shown)


def _renders(library: Library, entry: Entry, rng: np.random.Generator) -> Iterator[tuple[float, Setup, Frame]]:
    """A surface, upright on a table, in depth only."""
    from nextview.render import Model, Pinhole, Scene, noisy_depth

    model = Model(geometry.drawable(geometry.Surface.load(library.folder(entry) / str(entry.surface))))
    corners = np.array([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) + np.append(
        model.box.mean(0)[:2], model.box[0, 2]
    )
    scene = Scene([(model, np.eye(4)), (Model(geometry.Surface(corners, np.array([[0, 1, 2], [0, 2, 3]]))), np.eye(4))])
    for pose in geometry.viewsphere(model.box.mean(0), 0.9, _SIDES, -np.inf, (40,)):
        camera = Pinhole.of(320, 240, 45, pose)
        sight = scene.look(camera)
        frame = Frame(None, noisy_depth(sight.depth_m, sight.facing, rng), camera.intrinsics)
        shown_deg = -np.degrees(np.arctan2(-pose[1, 2], -pose[0, 2]))
        yield shown_deg, Setup(Layout.sphere(pose[None]), has_depth=True), frame
