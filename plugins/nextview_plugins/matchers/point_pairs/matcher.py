"""The search: fit shapes to the surfaces that nothing explains yet, and let the best fits claim their points."""

from collections.abc import Iterable, Iterator, Sequence

import attrs
import numpy as np

from nextview import Bools, Context, Floats, Ints, Sighting, State, geometry, setting
from nextview_plugins.extractors.surface_points.extractor import SurfacePoints
from nextview_plugins.matchers.point_pairs import faces, fitting, voting
from nextview_plugins.matchers.point_pairs.depth_view import FREE, MOST_VIEWS, DepthView
from nextview_plugins.matchers.point_pairs.fits import Claims, Fit
from nextview_plugins.matchers.point_pairs.models import Model, taught_models

# For each round: the share of the shortlist, the reference points, the quality of a fit that spares its surface, and
# whether surfaces that are too large for one object are searched too.
_ROUNDS = ((0.15, 12, 0.6, False), (0.75, 12, 0.8, True), (0.2, 32, 0.5, False))
_WALL = 0.97  # the length of the mean normal of a part of such a surface that is too flat to hold an object
_PLAUSIBLE = 0.2  # the quality at which a fit claims its points
_WORTH_SETTLING, _SETTLED = 0.4, 0.9  # the qualities between which a leader is aligned again at the end
_LEAST_SEEN = 0.06  # of a shape's surface; any corner of anything fits less
_OVERLAP = 0.3  # of its points, that a fit may share with others and still be an object of its own
_LEAST_SEED = 16  # pixels
_LEAST_SHARE = 0.08  # of a shape's side: on a smaller surface it is not sought
_PARTNERS, _PROBES = (56, 24, 30), (40, 20, 8)  # from the seed, the walls under its rim, and the surfaces round it
_WORTHWHILE = 0.15  # of the seed's area: a rough pose with less merit is not refined
_POLISHED, _SNUG = 6, 2  # rough poses of one search that get ICP: the best, and the nearest to the seed's area
_RIVALS, _POSES = 8, 5  # the most for one place, and of one shape there


@attrs.frozen
class PointPairsSettings:
    extractor: str = setting("surface-points", doc="The extractor of the `SurfacePoints` that are fitted.")
    shortlist: int = setting(28, doc="The most shapes that are fitted to one surface.", low=1)
    surfaces: int = setting(80, doc="The most that are searched in one round of a view. Larger ones go first.", low=1)


class PointPairs:
    """Views with camera poses are fitted together, and each new one reopens every fit."""

    gives = Fit

    def __init__(self, settings: PointPairsSettings, context: Context) -> None:
        self._settings, self._library = settings, context.library
        self._features = context.features(settings.extractor, SurfacePoints)
        self._models = taught_models(context)
        self._least_m2 = _LEAST_SHARE * np.array([model.side_m2 for model in self._models])
        self._profiles = np.column_stack([model.profile for model in self._models])
        self._largest_m = max(model.shape.diameter_m for model in self._models)

    def match(self, sighting: Sighting, state: State) -> list[Fit]:
        views, before = state.memory.get(PointPairs, ([], []))
        if sighting.viewpoint.world_from_camera is None:
            views, before = [], []
        views = [*views[1 - MOST_VIEWS :], DepthView.of(sighting, self._features)]
        unclaimed, rng = Claims(views), np.random.default_rng(len(views))
        fits = [fitting.refined(fit.model, fit.pose, unclaimed, fit) for fit in before if fit.quality > _PLAUSIBLE]
        for fit in _leaders(fits, views)[0]:
            fits += [*fitting.twins(fit, unclaimed), *fitting.slid(fit, unclaimed)]
        expected = np.array(
            [self._library.entries[model.entry].name in (state.request.expect or ()) for model in self._models]
        )
        for share, references, convincing, large in _ROUNDS:
            claims = _leaders([fit for fit in fits if fit.quality > convincing], views)[1]
            count, clear = int(np.ceil(share * self._settings.shortlist)), claims.clear(views[-1])
            references *= 2 if len(self._models) <= count // 2 else 1
            for seed in self._seeds(views[-1], clear, large):
                if clear[seed].mean() < 0.5 or views[-1].areas_m2[seed].sum() < self._least_m2.min():
                    continue
                found = self._search(
                    rng.permutation(seed[clear[seed]]), clear, claims, expected, count, references, rng
                )
                fits += found
                if found and (best := min(found, key=_rank)).quality > convincing and _plausible(best):
                    claims.add(best, 0)
                    clear = claims.clear(views[-1])
        fits = _placed(fits, views)
        state.memory[PointPairs] = views, fits
        return fits

    def _seeds(self, view: DepthView, clear: Bools, large: bool) -> Iterator[Ints]:
        """The unclaimed rows of each segment, the largest first. A `large` one goes last, in parts."""
        rows = np.flatnonzero(clear & (view.areas_m2 > 0))
        whole, parts = [], []
        for seed in _grouped(rows, view.segments[rows]):
            if np.ptp(view.points[seed], axis=0).max() < 1.2 * self._largest_m:
                whole.append(seed)
            elif large:
                cut = _grouped(seed, geometry.voxels(view.points[seed], self._largest_m))
                parts += [part for part in cut if np.linalg.norm(view.normals[part].mean(0)) < _WALL]
        seeds = [seed for kind in (whole, parts) for seed in sorted(kind, key=lambda seed: -len(seed))]
        return iter(seeds[: self._settings.surfaces])

    def _search(
        self,
        seed: Ints,
        clear: Bools,
        claims: Claims,
        expected: Bools,
        count: int,
        references: int,
        rng: np.random.Generator,
    ) -> list[Fit]:
        """Fits that pass through some rows of the newest view, which are in random order."""
        view = claims.views[-1]
        offsets = view.points - view.points[seed].mean(0)
        apart, own = np.einsum("nd,nd->n", offsets, offsets), view.segments == view.segments[seed[0]]
        reach_m = min(np.sqrt(apart[seed].max()) + 0.2 * self._largest_m, 0.7 * self._largest_m)
        near = clear & (apart < reach_m**2)
        groups = seed, *(rng.permutation(np.flatnonzero(near & kind)) for kind in (own & (view.areas_m2 == 0), ~own))
        partners = np.concatenate([rows[:most] for rows, most in zip(groups, _PARTNERS, strict=True)])
        probes = np.concatenate([rows[-most:] for rows, most in zip(groups, _PROBES, strict=True)])
        firsts = seed[-min(references, len(seed) // 3 + 1) :]
        pairs = voting.describe(
            view.points[firsts], view.normals[firsts], view.points[partners], view.normals[partners]
        )
        order = self._shortlist(view, seed)
        order = order[self._least_m2[order] <= view.areas_m2[seed].sum()]
        chosen = dict.fromkeys([*order[expected[order]][:count], *order[:count]])
        face, rough = faces.largest_face(view.points[seed[:400]], view.normals[seed[:400]]), []
        for model in (self._models[index] for index in chosen):
            poses = voting.vote(model.pairs, pairs, view.points[firsts], view.normals[firsts], 2)
            if face:
                poses = np.concatenate([poses, faces.poses_on(face, model.box)])
            rough += [(merit, model, pose) for merit, pose in fitting.screened(model, poses, probes, claims)]
        return _polished(sorted(rough, key=lambda each: -each[0]), view.areas_m2[seed].sum(), claims)

    def _shortlist(self, view: DepthView, seed: Ints) -> Ints:
        """The shapes, in order of how well they predict the pairs and colours of some rows."""
        rows = seed[:60]
        points, normals, colours = view.points[rows], view.normals[rows], view.surface.colours.reshape(-1, 3)
        keys = voting.profile_keys(
            voting.describe(points[:12], normals[:12], points, normals), colours[view.pixels[rows]]
        )
        return np.argsort(-sum(self._profiles[each].sum(0) / max(len(each), 1) for each in keys), kind="stable")


def _polished(rough: list[tuple[float, Model, Floats]], seed_m2: float, claims: Claims) -> list[Fit]:
    """Fits from the best of some rough poses, and from the poses that are like the best of those."""
    if not rough or rough[0][0] < _WORTHWHILE * seed_m2:
        return []
    # A larger shape may span several objects, so those that explain just the seed go on too.
    snug = sorted(
        (each for each in rough[_POLISHED:] if each[0] > seed_m2 / 2), key=lambda each: abs(each[0] - seed_m2)
    )
    chosen = [each for each in rough[:_POLISHED] if each[0] > min(rough[0][0], seed_m2) / 2] + snug[:_SNUG]
    fits = [fitting.refined(model, pose, claims) for _, model, pose in chosen]
    if fits[0].quality < _PLAUSIBLE:  # ICP knows nothing of supports, and may have rolled it into one
        views = [(each.view, np.zeros(3)) for each in fits[0].comparisons]
        fits.append(fitting.compared(*rough[0][1:], views, claims, FREE))
    fits = sorted((fit for fit in fits if fit.score > 0), key=_rank)
    best = {fit.entry: fit for fit in reversed(fits[:3]) if fit.score > fits[0].score / 2}
    fits += [twin for fit in best.values() for twin in fitting.twins(fit, claims) if twin.score > 0]
    best = {fit.entry: fit for fit in reversed(sorted(fits, key=_rank)[:2]) if fit.quality > _PLAUSIBLE}
    return fits + [other for fit in best.values() for other in fitting.slid(fit, claims) if other.score > 0]


def _grouped(rows: Ints, labels: Ints) -> list[Ints]:
    """The rows of each label that has enough to search."""
    keep = np.bincount(labels)[labels] >= _LEAST_SEED
    order = np.argsort(labels[keep], kind="stable")
    return np.split(rows[keep][order], np.flatnonzero(np.diff(labels[keep][order])) + 1) if keep.any() else []


def _rank(fit: Fit) -> float:
    """Best first. A large fit with much against it comes after the smaller, cleaner ones that it would swallow."""
    return -fit.score * max(fit.quality, 0)


def _plausible(fit: Fit) -> bool:
    return fit.quality > _PLAUSIBLE and fit.seen.mean() > _LEAST_SEEN


def _leaders(fits: Iterable[Fit], views: Sequence[DepthView]) -> tuple[list[Fit], Claims]:
    """Plausible fits that can all be right together, chosen greedily, and what they claim."""
    leaders, claims = list[Fit](), Claims(views)
    for fit in sorted(filter(_plausible, fits), key=_rank):
        if np.mean(claims.of(fit) != FREE) < _OVERLAP and not any(
            fit.collides(each) or each.collides(fit) for each in leaders
        ):
            claims.add(fit, len(leaders))
            leaders.append(fit)
    return leaders, claims


def _placed(fits: list[Fit], views: Sequence[DepthView]) -> list[Fit]:
    """Each leader and its rivals, compared again without the points that the other places explain."""
    leaders, claims = _leaders(fits, views)
    places = [[leader] for leader in leaders]
    for fit in sorted((fit for fit in fits if fit.score > 0), key=_rank):
        shares = np.bincount((owners := claims.of(fit)) + 1, minlength=2)[1:] / len(owners)
        if shares.max() > 0.5:
            rivals = places[shares.argmax()]
            crowded = len(rivals) >= _RIVALS or sum(fit.entry == each.entry for each in rivals) >= _POSES
            if not crowded and fit.score > 0.25 * rivals[0].score and not any(map(fit.repeats, rivals)):
                rivals.append(fit)
    return [fit for place, rivals in enumerate(places) for fit in _settled(rivals, claims, place)]


def _settled(rivals: list[Fit], claims: Claims, place: int) -> list[Fit]:
    """Neighbours pull at a fit until they are claimed, so the leader is aligned once more without them."""
    leader, *others = (
        fitting.compared(fit.model, fit.pose, [(each.view, each.shift) for each in fit.comparisons], claims, place)
        for fit in rivals
    )
    if _WORTH_SETTLING < leader.quality < _SETTLED:
        again = fitting.refined(leader.model, leader.pose, claims, leader, place)
        leader = max(leader, again, *filter(again.repeats, fitting.slid(again, claims)), key=lambda fit: fit.score)
    return [attrs.evolve(leader, leads=True), *others]
