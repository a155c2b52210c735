"""The default likelihood with another extractor's opinion."""

import numpy as np
import pytest

from nextview import Cells, MethodChoice, Plugin, PluginError, Request
from nextview.starters.extractor import ColourCells, Settings

pytest_plugins = ["nextview.testing.fixtures"]

FEW_VIEWS = Request(max_views=4, max_error=1e-6)  # after one or two, the doubt is mostly whether it is at the centre
SWEEP = ["planner.name=sweep", "planner.step_deg=60"]


class Contrary(ColourCells):
    """Finds that no frame looks as it was taught, once it is told that teaching is over."""

    taught = False

    def extract(self, sighting):
        cells = super().extract(sighting).descriptors
        return Cells(np.roll(cells, cells.shape[1] // 2, axis=1) if Contrary.taught else cells)


def log_odds(sim_rig, recogniser):
    """Of the true object, after four views of each of some scenes."""
    runs = [sim_rig.run(recogniser, episode, FEW_VIEWS) for episode in range(4)]
    beliefs = [run.state.tracks[0].belief for run in runs]
    right = [
        b.hypotheses.objects == b.hypotheses.names.index(r.truth[0]["object"])
        for b, r in zip(beliefs, runs, strict=True)
    ]
    return np.array(
        [
            np.logaddexp.reduce(b.log_p[r]) - np.logaddexp.reduce(b.log_p[~r])
            for b, r in zip(beliefs, right, strict=True)
        ]
    )


def test_an_extractor_that_agrees_adds_evidence_and_one_that_differs_takes_it_away(sim_rig, monkeypatch):
    method = MethodChoice.parse("default", SWEEP)
    alone = log_odds(sim_rig, sim_rig.recogniser(method=method))
    recogniser = sim_rig.recogniser(Plugin("extractor", "contrary", Contrary, Settings), method)
    assert 0 < (log_odds(sim_rig, recogniser) - alone).mean() <= 4 * 2
    monkeypatch.setattr(Contrary, "taught", True)
    assert (log_odds(sim_rig, recogniser) - alone).mean() < -1


def test_with_no_weight_it_changes_nothing(sim_rig):
    method = MethodChoice.parse("default", ["likelihood.extractor_weight=0"])
    weightless = sim_rig.recogniser(Plugin("extractor", "cells", ColourCells, Settings), method)
    assert log_odds(sim_rig, weightless) == pytest.approx(log_odds(sim_rig, sim_rig.recogniser()))


def test_keypoints_are_refused_by_name(sim_rig):
    with pytest.raises(PluginError, match=r"'appearance' .* 'sift' .* gives Keypoints, but Cells are needed"):
        sim_rig.recogniser(method=MethodChoice.parse("default", ["likelihood.extractor=sift"]))
