"""What the confidence model is told of each fit and each place. Nothing here depends on its weights."""

from collections.abc import Sequence

import attrs
import numpy as np

from nextview import Floats, Ints, PoseQuality
from nextview_plugins.likelihoods import open_set
from nextview_plugins.matchers.point_pairs import tallies as t
from nextview_plugins.matchers.point_pairs import voting
from nextview_plugins.matchers.point_pairs.fits import Fit
from nextview_plugins.matchers.point_pairs.models import Model
from nextview_plugins.trackers.places import Place

# A cue speaks only for a fit (1) or only against it (-1), or tells what the camera and the scene are like (0).
# Most are square roots of shares, since the first few percent of anything matter most.
FIT = {
    "pixels": 1, "seen": 1, "visible": 1, "views": 1,
    "through": -1, "worst through": -1, "dented": -1, "frayed": -1, "bulging": -1, "missing": -1, "sunk": -1,
    "shared": -1, "partial": -1, "residual": -1, "inner residual": -1, "residual for size": -1, "tilt": -1,
    "relief": 1, "second face": 1, "third face": 1, "hollow": 1, "symmetries": -1,
    "drops": 1, "rests": 1, "occluded": -1, "leaks": -1, "flat leaks": -1, "worst leaks": -1,
    "adjoins": -1, "crossed": -1, "stands": 1, "supports": 0, "noise": 0, "coarse": 0, "inner": 0,
    "image": 0, "outline edge": 1, "leak edge": 1,
    "coloured": 0, "hue error": -1, "vivid": 1, "hue pattern": 1, "other hues": -1, "lightness": -1,
    "pattern": 1, "detail": 1, "other print": -1, "plain hue": 1, "colourful": 0, "printed": 0,
}  # fmt: skip
PLACE = {
    "area": 0, "too large": -1, "too small": -1, "other hues": -1, "flat": 0, "views": -1, "occluded": 1, "hugging": 1,
    "noise": 1, "coarse": 1, "fitted": 0,
}  # fmt: skip
_TOO_LARGE, _FLAT = (list(PLACE).index(name) for name in ("too large", "flat"))
_WALL = 0.7  # the length of its mean normal, for a leftover that is mostly one plane
_PROBED = 100  # of a place's points, for its colours and normals
_SAME_PLACE = 0.12  # of the diameter: poses whose centres are further apart differ, however they are turned
_CAST = 0.45  # the error in hue that a camera's own white balance seldom passes
_PATCHES = 12.0  # the independent errors that one view of an object amounts to; set on simulated scenes
_OUTLINE_HOLD = 0.03  # how firmly its outline holds a face from sliding, where the face itself holds with 1


@attrs.frozen(eq=False)
class Cues:
    """Of one place, with F fits."""

    fits: Floats  # (F, len(FIT))
    entries: Ints  # (F,)
    merits: Floats  # (F,) as shares of the best
    turns_deg: Floats  # (2, F, F) between two poses of an entry: up to its shape's symmetry, and up to its print's
    qualities: tuple[PoseQuality, ...]
    place: Floats  # (len(PLACE),)
    centre: Floats  # (3,)
    objects: float  # how many objects it amounts to
    leftovers: float  # the logarithm of 1 + the area of the leftovers that touch it, over its own

    @classmethod
    def of(cls, place: Place, models: Sequence[Model]) -> "Cues":
        fits, area_m2, sides_m2 = place.fits, place.areas_m2.max(), [model.side_m2 for model in models]
        usual_m2, largest_m = float(np.median(sides_m2)), max(model.shape.diameter_m for model in models)
        view, rows = list(place.members.items())[place.areas_m2.argmax()]
        rows, qualities = rows[:: len(rows) // _PROBED + 1], tuple(map(_quality, fits))
        hues = voting.hue_keys(view.surface.colours.reshape(-1, 3)[view.pixels[rows]])
        noise_m = view.surface.noise_m.ravel()[view.pixels[rows]].mean()
        merits = np.array([max(fit.score, 1e-9) for fit in fits])
        own = (
            np.log(area_m2 / usual_m2).clip(-3, 1),
            np.log(np.linalg.norm(np.ptp(place.points, axis=0)) / largest_m).clip(0, 1),
            np.log(min(sides_m2) / area_m2).clip(0, 2),
            np.clip(voting.EVEN_HUES - max(model.profile[hues].mean() for model in models), 0, 3) if len(hues) else 0,
            np.linalg.norm(view.normals[rows].mean(0)),
            np.log(place.areas_m2.sum() / area_m2),
            np.sqrt(place.occluded),
            np.sqrt(place.hugging),
            np.log(noise_m / min(model.shape.sides_m[2] for model in models) + 0.01),
            np.log(view.pixel_m**2 / min(sides_m2)),
            bool(fits),
        )
        # A wall is no neighbour, and a scrap is only a part of one, whether something fits it or not.
        wall = not fits and own[_TOO_LARGE] > 0 and own[_FLAT] > _WALL
        objects = 0.0 if wall else min(2 * np.exp(own[0]), 1.0) if fits else min(area_m2 / usual_m2, 2.0)
        return cls(
            np.reshape([_of_fit(fit) for fit in fits], (-1, len(FIT))),
            np.array([fit.entry for fit in fits], int),
            merits / merits.max(initial=0),
            np.moveaxis(
                np.reshape([[turns_deg(a, b.entry, b.pose) for b in fits] for a in fits], (len(fits), len(fits), 2)),
                2,
                0,
            ),
            qualities,
            np.array(own, float),
            place.centre,
            objects,
            float(np.log1p(min(place.leftovers_m2 / area_m2, 8))),
        )


def _views(fit: Fit) -> float:
    """How many views' worth there are: one that shows less counts for less, and so does one from the same side."""
    areas = np.array([each.sums[t.AGREED] for each in fit.comparisons]) + 1e-12
    sides = np.array([each.view.world_from_camera[:3, 3] for each in fit.comparisons]) - fit.centre
    sides /= np.linalg.norm(sides, axis=1, keepdims=True)
    return float(
        open_set.view_weights(np.degrees(np.arccos((sides @ sides.T).clip(-1, 1))), areas) @ areas / areas.max()
    )


def _of_fit(fit: Fit) -> Floats:
    sums, each = fit.sums, np.array([comparison.sums for comparison in fit.comparisons])
    area, diameter_m, most = max(sums[t.AGREED], 1e-9), fit.shape.diameter_m, max(each[:, t.AGREED].max(), 1e-9)
    rims = each[:, [t.DROPS, t.RESTS, t.TOUCHES, t.OCCLUDED, t.LEAKS, t.ADJOINS]].sum(1) + 1e-9
    mean, rim, inner = sums / area, sums / rims.sum(), sums / (sums[t.INNER] + 0.05 * area)
    pixel_m, outline = max(mean[t.PIXEL_M], 1e-5), max(sums[t.OUTLINE], 1e-9)
    faces = np.linalg.eigvalsh(mean[t.FACINGS :].reshape(3, 3)).clip(0)
    shares: dict[str, float] = {
        "through": mean[t.THROUGH],
        "worst through": (each[:, t.THROUGH] + each[:, t.DENTED]).max() / most,
        "dented": mean[t.DENTED],
        "frayed": mean[t.FRAYED],
        "bulging": mean[t.BULGING],
        "missing": mean[t.MISSING],
        "sunk": mean[t.SUNK],
        "shared": mean[t.SHARED],
        "partial": mean[t.PARTIAL],
        "residual": mean[t.RESIDUAL],
        "inner residual": inner[t.INNER_RESIDUAL] + 0.05 * area / (sums[t.INNER] + 0.05 * area) * mean[t.RESIDUAL],
        "tilt": inner[t.TILT],
        "second face": faces[1],
        "third face": faces[0],
        "hollow": np.minimum(fit.model.hollows_m[fit.seen] / (0.1 * diameter_m), 1).clip(0).sum()
        / max(fit.seen.sum(), 1),
        "leaks": rim[t.LEAKS],
        "flat leaks": rim[t.LEAKS_FLAT],
        "worst leaks": each[:, t.LEAKS].max() / rims.max(),
        "crossed": rim[t.CROSSED],
        "adjoins": rim[t.ADJOINS],
    }
    cues: dict[str, float] = {name: np.sqrt(np.minimum(share, 1) + 0.002) for name, share in shares.items()} | {
        "pixels": np.log(np.clip(most / pixel_m**2, 10, 1500)),
        "seen": np.log(np.clip(fit.seen.mean(), 0.02, 0.6)),
        "visible": _visible(fit),
        "views": np.log(_views(fit)),
        "residual for size": np.log(np.sqrt(mean[t.RESIDUAL_M2]) / diameter_m + 0.003),
        "relief": t.likeness(sums, t.NORMALS, 3, area, t.PLAIN_NORMAL)[0],
        "symmetries": np.log(fit.shape.symmetric.sum().clip(1, 8)),
        "drops": rim[t.DROPS],
        "rests": rim[t.RESTS],
        "occluded": rim[t.OCCLUDED],
        "supports": float(any(len(each.view.surface.supports) for each in fit.comparisons)),
        "stands": mean[t.STANDS],
        "noise": np.log(mean[t.NOISE_M] / diameter_m + 0.001),
        "coarse": np.log(np.clip(pixel_m / diameter_m, 0.008, 0.1)),
        "inner": mean[t.INNER],
        "image": float(sums[t.OUTLINE] > 0),
        "outline edge": (sums[t.OUTLINE_EDGE] - sums[t.OTHER_EDGE]) / outline,
        "leak edge": rim[t.LEAK_EDGE],
    }
    if fit.coloured:
        cues |= _of_colour(sums, np.sqrt(min(most / pixel_m**2 / 400, 2)))
    return np.array([cues.get(name, 0.0) for name in FIT])


def _of_colour(sums: Floats, size: float) -> dict[str, float]:
    """A correlation says more the more pixels it is over, which `size` stands for."""
    area = sums[t.PAINTED]
    pattern, contrast = t.likeness(sums, t.LIGHTS, 1, area, t.PLAIN_LIGHT)
    detail, printed = t.likeness(sums, t.DETAILS, 1, area, t.PLAIN_DETAIL)
    hues, colourful = t.likeness(sums, t.HUES, 3, area, t.PLAIN_HUE)
    return {
        "coloured": 1.0,
        "hue error": np.sqrt(sums[t.HUE_ERROR] / area + 0.02),
        "vivid": sums[t.HUES + 8] / area,
        "plain hue": (1 - colourful)
        * np.clip(sums[t.HUES + 8] / area, 0, 0.5)
        * np.exp(-sums[t.HUE_ERROR] / area / _CAST**2),
        "colourful": colourful,
        "printed": (contrast + printed) / 2,
        "hue pattern": hues * size,
        "other hues": colourful * (1 - hues),
        "lightness": max(abs(sums[t.LIGHTS] - sums[t.LIGHTS + 1]) / area - 0.3, 0),
        "pattern": max(pattern, 0) * size,
        "detail": max(detail, 0) * size,
        # Glare and blur can wipe out a print's light and shade, but not where its hues lie.
        "other print": (contrast * (1 - pattern) + printed * (1 - detail)) / 2 * (1 - max(colourful * hues, 0)),
    }


def _visible(fit: Fit) -> float:
    return float(
        max(
            each.sums[t.AGREED] / (each.sums[t.AGREED] + each.sums[t.SHARED : t.SUNK].sum() + 1e-12)
            for each in fit.comparisons
        )
    )


def turns_deg(fit: Fit, entry: int, pose: Floats) -> tuple[float, float]:
    """How far another pose is turned from a fit's: up to the shape's symmetry, and up to that of its print."""
    shape = fit.shape
    if (
        entry != fit.entry
        or np.linalg.norm(pose[:3, :3] @ shape.centre + pose[:3, 3] - fit.centre) > _SAME_PLACE * shape.diameter_m
    ):
        return 180.0, 180.0
    traces = (shape.twins[:, :3, :3] * (fit.pose[:3, :3].T @ pose[:3, :3])).sum((1, 2))
    turns, alike = np.degrees(np.arccos(((traces - 1) / 2).clip(-1, 1))), shape.same_colours | (not fit.coloured)
    return turns[shape.symmetric].min() * (len(shape.round_axes) < 3), turns[shape.symmetric & alike].min()


def _quality(fit: Fit) -> PoseQuality:
    """The covariance is that of point-to-plane ICP, sigma^2 (J'J)^-1, for a few independent patches of surface."""
    shape, area = fit.shape, max(fit.sums[t.AGREED], 1e-12)
    hold = _OUTLINE_HOLD * np.repeat([(shape.diameter_m / 4) ** 2, 1], 3)
    residual_m = np.sqrt(fit.sums[t.RESIDUAL_M2] / area)
    variance = (residual_m**2 + (0.1 * fit.sums[t.PIXEL_M] / area) ** 2) / (_PATCHES * _views(fit))
    covariance = variance * np.linalg.inv(fit.information + np.diag(hold))
    turn = np.trace(covariance[:3, :3]) - np.trace(shape.round_axes @ covariance[:3, :3] @ shape.round_axes.T)
    turn_deg = min(np.degrees(np.sqrt(max(turn, 0))), 180)
    values = _visible(fit), residual_m, np.sqrt(np.trace(covariance[3:, 3:])), turn_deg
    return PoseQuality(*(round(float(value), digits) for value, digits in zip(values, (3, 5, 5, 2), strict=True)))
