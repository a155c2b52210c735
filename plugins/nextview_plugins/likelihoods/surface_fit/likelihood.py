"""The default likelihood for depth: a row for each object that fits a track's place, against a stranger."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np
from scipy.special import erfc, log_expit, logit

from nextview import (
    EMPTY,
    UNKNOWN,
    YAW_TOLERANCE_DEG,
    Advice,
    Context,
    Entry,
    Floats,
    Hypotheses,
    Image,
    ObservationModel,
    Overlay,
    PluginError,
    Sighting,
    State,
    Track,
    geometry,
    setting,
)
from nextview_plugins.extractors.surface_points.extractor import taught_shapes
from nextview_plugins.likelihoods import open_set
from nextview_plugins.likelihoods.surface_fit import confidence, cues, pictures
from nextview_plugins.likelihoods.surface_fit.confidence import Odds, Weights
from nextview_plugins.matchers.point_pairs.fits import Fit
from nextview_plugins.matchers.point_pairs.models import taught_models
from nextview_plugins.trackers.fitted import Partition, PlaceRegion, latest_partition

_NEVER = -40.0  # log-odds
_SEEN_FREE = 7.0  # the log-odds of EMPTY, once nothing was found in a space that was seen whole
_UNEXPECTED = -4.6  # for an object that the user says is not here: only very plain evidence still names it
_COUNTED = 1.7  # for the likeliest places of an object whose count the user gives, on top of the request's prior
_TINY_M = 0.03


@attrs.frozen
class SurfaceFitSettings:
    strangers: float = setting(
        0.1,
        doc="The share of things that were never taught, over all scenes. Each scene's own share is inferred from it.",
        low=0.001,
        high=0.9,
    )


class SurfaceFit:
    cumulative = True  # the views of one surface share their errors, so they are judged together

    def __init__(self, settings: SurfaceFitSettings, context: Context) -> None:
        self._library, self._weights, self._strangers = context.library, Weights.load(), settings.strangers
        self._shapes, names = taught_shapes(context), context.library.names
        self._objects = {entry: names.index(self._library.entries[entry].name) for entry in self._shapes}
        self._firsts = list({index: entry for entry, index in reversed(self._objects.items())}.values())[::-1]
        self._models = taught_models(context)

    def hypotheses(self, state: State) -> Hypotheses:
        return self._table([], np.zeros(0, bool), 0.0)

    def propose(self, sighting: Sighting, track: Track, state: State) -> Hypotheses:
        fits, _, printed, _ = self._weighed(sighting, state)
        turned_deg = (sighting.viewpoint.angle_deg or 0) if sighting.viewpoint.world_from_camera is None else 0
        qualities = self._odds(_region(sighting).partition, state)[track.id].qualities if fits else ()
        return attrs.evolve(self._table(fits, printed, turned_deg), qualities=dict(enumerate(qualities)))

    def score(self, sighting: Sighting, track: Track, state: State) -> Floats:
        """The model gives posterior odds, so the table's prior is taken out of them."""
        table, region = track.belief.hypotheses, _region(sighting)
        odds = np.full(len(table), _NEVER)
        odds[table.objects == UNKNOWN] = 0
        if region.place is None:
            odds[table.objects == EMPTY] = _SEEN_FREE * region.partition.free
            return np.asarray(odds - table.log_prior)
        fits, names, _, poses = self._weighed(sighting, state)
        missed = self._odds(region.partition, state)[region.track].missed
        odds[: len(fits)], odds[len(fits) : EMPTY] = names + log_expit(poses), missed - np.log(len(self._firsts))
        for fit, otherwise in zip(fits, names + log_expit(-poses), strict=True):
            row = np.flatnonzero(table.objects == self._objects[fit.entry])[-1]
            odds[row] = np.logaddexp(odds[row], otherwise)
        return np.asarray(odds - table.log_prior)

    def _weighed(self, sighting: Sighting, state: State) -> tuple[list[Fit], Floats, np.ndarray, Floats]:
        """The best fit of each entry; the odds of its name; whether its pose tells how the print is turned; and
        the odds of that pose."""
        region = _region(sighting)
        if region.place is None:
            return [], np.zeros(0), np.zeros(0, bool), np.zeros(0)
        odds = self._odds(region.partition, state)[region.track]
        fits = [region.place.fits[index] for index in odds.fits]
        # A print that cannot be read leaves the shape's own symmetry, unless the user asked which way it faces.
        printed = (odds.poses[1] > -logit(state.max_error / 2)) | (state.request.yaw_tolerance_deg is not None)
        printed &= np.array([fit.coloured for fit in fits], bool)
        poses = np.where(printed, odds.poses.min(0), odds.poses[0])
        if (tolerance_deg := state.yaw_tolerance_deg or YAW_TOLERANCE_DEG) < YAW_TOLERANCE_DEG:
            # The model knows gross errors. A finer tolerance must hold against the pose's own spread too.
            spreads_deg = np.array([each.rotation_sd_deg + 1e-3 for each in odds.qualities])
            poses = np.minimum(poses, -logit(erfc(tolerance_deg / spreads_deg / np.sqrt(2)).clip(1e-9, 1 - 1e-9)))
        return fits, odds.names, printed, poses

    def _odds(self, partition: Partition, state: State) -> dict[int, Odds]:
        """Of every track. They are weighed once for each view."""
        if state.memory.get(SurfaceFit, (None,))[0] is not partition:
            places = [cues.Cues.of(place, self._models) for place in partition.places.values()]
            found = confidence.odds(
                self._weights, places, len(self._firsts), self._strangers, state.yaw_tolerance_deg or YAW_TOLERANCE_DEG
            )
            if state.request.expect:
                found = self._expected(found, places, state.request.expect)
            state.memory[SurfaceFit] = partition, dict(zip(partition.places, found, strict=True))
        odds: dict[int, Odds] = state.memory[SurfaceFit][1]
        return odds

    def _expected(self, found: list[Odds], places: Sequence[cues.Cues], expect: dict[str, int | None]) -> list[Odds]:
        """Only so many places hold each expected object, and none holds any other."""
        left, shifts = dict(expect), [np.full(len(each.fits), _UNEXPECTED) for each in found]
        ranked = [(odds, at, rank) for at, each in enumerate(found) for rank, odds in enumerate(each.names)]
        for _, at, rank in sorted(ranked, reverse=True):
            name = self._library.entries[places[at].entries[found[at].fits[rank]]].name
            if (count := left.get(name, 0)) is None:
                shifts[at][rank] = 0
            elif count and shifts[at].max() < 0:
                shifts[at][rank], left[name] = _COUNTED, count - 1
        return [attrs.evolve(each, names=each.names + shift) for each, shift in zip(found, shifts, strict=True)]

    def _table(self, fits: Sequence[Fit], printed: np.ndarray, turned_deg: float) -> Hypotheses:
        """The fits; then each object at any other pose; then EMPTY and UNKNOWN."""
        entries = np.array([fit.entry for fit in fits] + self._firsts)
        yaws, symmetry, poses = (
            np.full(len(entries), np.nan),
            np.ones(len(entries), int),
            np.full((len(entries), 4, 4), np.nan),
        )
        for row, fit in enumerate(fits):
            support = fit.comparisons[0].view.support
            up = np.array([0.0, 0.0, 1.0]) if support is None else support[:3]
            poses[row], symmetry[row] = fit.pose, fit.shape.symmetry(up @ fit.pose[:3, :3], colour=bool(printed[row]))
            yaws[row] = (geometry.heading_deg(fit.pose, up) - turned_deg) % 360 if symmetry[row] else np.nan
        objects = np.array([self._objects[entry] for entry in entries])
        return open_set.open_table(self._library.names, objects, self._strangers, yaws, entries, symmetry, poses)

    def observation_model(self, track: Track, state: State) -> ObservationModel:
        """A view tells the truth as often as it is from a new side, and otherwise tells nothing."""
        rows, viewpoints = np.argsort(-track.belief.log_p)[:8], state.setup.layout.viewpoints
        tells = 0.9 * open_set.novelty([min(map(each.degrees_to, state.visited)) for each in viewpoints])
        probability = np.zeros((len(rows), len(tells), len(rows) + 1))
        probability[..., :-1] = tells[:, None] * (0.98 * np.eye(len(rows))[:, None] + 0.02 / len(rows))
        probability[..., -1] = 1 - tells
        return ObservationModel(rows, probability, 1 - tells)

    def explain(self, track: Track, state: State) -> Overlay | None:
        region = _region(track.sightings[-1])
        if region.place is None:
            return None
        fit = pictures.leading_fit(track, region.place) if track.belief.verdict().object else None
        return pictures.overlay(
            region.partition.views[-1], region.place, fit, self._library.entries[fit.entry].id if fit else None
        )

    def draw(self, state: State) -> Iterator[Image]:
        partition = latest_partition(state)
        for view in partition.views if partition else ():
            assert partition
            yield pictures.picture(view, partition, state)

    def advise(self, entries: Sequence[Entry]) -> Iterator[Advice]:
        for index, shape in self._shapes.items():
            entry = self._library.entries[index]
            if entry in entries and shape.diameter_m < _TINY_M:
                text = (
                    f"{entry.name} is only {shape.diameter_m * 100:.1f} cm across, which a depth camera barely resolves"
                )
                yield Advice((entry.name,), text)


def _region(sighting: Sighting) -> PlaceRegion:
    if not isinstance(sighting.region, PlaceRegion):
        raise PluginError("likelihood 'surface-fit' needs the tracker 'fitted', whose places it weighs")
    return sighting.region
