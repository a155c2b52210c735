"""All that is kept of one view of a run, under one yaw."""

import functools

import attrs
import cv2
import numpy as np

from nextview import Bools, Finding, Floats, Floats32, Mark, Sighting, wrap_deg
from nextview_plugins.inspectors.golden_sample import looks, patches, residuals, scene, spots
from nextview_plugins.inspectors.golden_sample.canvas import corners, looked_up
from nextview_plugins.inspectors.golden_sample.looks import Comparison, Pose
from nextview_plugins.inspectors.golden_sample.reference import LIMIT, Reference
from nextview_plugins.inspectors.golden_sample.spots import Spot
from nextview_plugins.matchers.templates.frame_search import FrameSearch
from nextview_plugins.matchers.templates.template_cache import TemplateCache

DOUBT = 0.85 * LIMIT  # of z: worth another look
_REQUIRED = 1.25  # a difference counts so much more where the user requires the part to be as taught


@attrs.frozen(eq=False)
class View:
    reference: Reference
    label: float  # the table's angle
    compared: Comparison
    scene: scene.Scene
    z: Floats32  # (h, w)
    misfit: float
    spots: list[Spot]
    free: Bools  # (h, w) not ignored
    required: Bools

    @classmethod
    def of(
        cls, reference: Reference, cache: TemplateCache, sighting: Sighting, yaw_deg: float, marks: tuple[Mark, ...]
    ) -> "View":
        label, spin, size = sighting.viewpoint.label, reference.spin, reference.canvas.size
        image, search = np.asarray(sighting.frame.colour), lambda: FrameSearch.of(cache, sighting)
        pose, pyramid = reference.pose(image, search, yaw_deg + label)
        # The yaw from all the views and that from this one are about as good as each other.
        pose = attrs.evolve(pose, shows_deg=pose.shows_deg + float(wrap_deg(yaw_deg + label - pose.shows_deg)) / 2)
        compared = Comparison.of(spin, pose)
        around = scene.read(reference.scenery, pyramid, pose.placed, compared.mask, reference.canvas)
        required = looks.marked(spin, pose, marks, "require")
        free = ~looks.marked(spin, pose, marks, "ignore") | required
        region = compared.region(size, around.things) * free
        z, misfit = residuals.scores(compared.apart, reference.variances(compared), region)
        if required.any():
            strict, _ = residuals.scores(compared.apart, reference.strict_variances(compared), region)
            z = np.where(required, strict * np.float32(_REQUIRED), z)
        found = spots.find(z, DOUBT, compared, around.things, size)
        return cls(reference, label, compared, around, z, misfit, found, free, required)

    @property
    def pose(self) -> Pose:
        return self.compared.pose

    @property
    def outline(self) -> Floats:
        """(4, 2) the box round the part."""
        left, top, width, height = cv2.boundingRect((self.compared.mask > 127).view(np.uint8))
        return corners(left, top, left + width, top + height)

    @functools.cached_property
    def _patches(self) -> Floats32 | None:
        reference, placed = self.reference, self.pose.placed
        if reference.features is None or reference.bank is None:
            return None
        return reference.bank.distances(patches.describe(reference.features, placed), placed.within * self.free)

    @property
    def confidence(self) -> float | None:
        """By the extractor, that the part is the object."""
        if self._patches is None or self.reference.bank is None:
            return None
        score, usual = patches.log_score(self._patches), patches.usual(self.reference.patch_scores)
        return patches.chance_of_the_object(score, *usual, self.reference.bank.log_chance)

    def patch_spots(self, least: float) -> list[Spot]:
        """By the extractor. A spot's z is in standard deviations of the good samples' log scores."""
        if self._patches is None:
            return []
        canvas, (mean, sd) = self.reference.canvas, patches.usual(self.reference.patch_scores)
        if (worst := (patches.log_score(self._patches) - mean) / sd) < least:
            return []
        apart = cv2.resize(self._patches, canvas.shape)
        z = np.square(apart * np.float32(1 / apart.max())) * np.float32(worst)
        return spots.find(z, 0.999 * max(least, 0.6 * worst), self.compared, self.scene.things, canvas.size)

    def finding(self, box: Floats, kind: str, strength: float) -> Finding:
        warp, reference = self.compared.warps[0], self.reference
        middle = box.mean(0)
        moved = looked_up(warp.places, middle[None, None].astype(np.float32))[0, 0] - middle
        return Finding(
            self.label,
            self.pose.placed.in_frame(box),
            kind,
            strength,
            reference.entry.id,
            round(float(reference.templates.angle_deg[warp.photo]), 3),
            reference.canvas.in_photo(box + moved),
        )

    def finding_of(self, spot: Spot, strength: float) -> Finding:
        x, y = spot.at.astype(int)
        return self.finding(spot.box, "missing" if self.required[y, x] else spot.kind, strength)
