"""The default method for photos, with other extractors and matchers, with no network, and with the user's masks."""

import os
import subprocess
import sys

import attrs
import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import nextview
from nextview import Cells, MethodChoice, NextviewError, Plugin, PluginError, Recogniser, Request
from nextview.starters.extractor import ColourCells, Settings
from nextview_drivers.sim import SimSettings, Turntable

pytest_plugins = ["nextview.testing.fixtures"]


def names(sim_rig, recogniser, views=6):
    runs = [sim_rig.run(recogniser, episode, Request(max_views=views)) for episode in range(4)]
    assert all(run.decisions[0].object in (None, run.truth[0]["object"]) for run in runs)
    return sum(bool(run.decisions[0].object) for run in runs)


@pytest.mark.parametrize("seed", [None, 0], ids=["fresh noise", "always the same noise"])
def test_an_extractor_of_noise_names_nothing(sim_rig, seed):
    @attrs.frozen
    class Noise:
        gives = Cells

        def extract(self, sighting):
            return Cells(np.random.default_rng(seed).normal(size=(12, 12, 8)).astype(np.float32))

    assert names(sim_rig, sim_rig.recogniser(Plugin("extractor", f"noise-{seed}", lambda *_: Noise())), views=3) == 0


def test_the_starter_and_the_built_in_extractor_name_objects(sim_rig):
    assert names(sim_rig, sim_rig.recogniser(Plugin("extractor", "cells", ColourCells, Settings))) >= 2
    built_in = MethodChoice.parse("default", ["likelihood.extractor=colour-edges"])
    assert names(sim_rig, sim_rig.recogniser(method=built_in)) >= 3


def test_keypoints_and_matches_without_a_box_are_refused_by_name(sim_rig):
    with pytest.raises(PluginError, match=r"'appearance' .* 'sift' .* gives Keypoints, but Cells are needed"):
        sim_rig.recogniser(method=MethodChoice.parse("default", ["likelihood.extractor=sift"]))
    with pytest.raises(PluginError, match="needs its shows_deg and its box"):
        sim_rig.run(sim_rig.recogniser(method=MethodChoice.parse("default", ["matcher.name=hough"])))


def test_with_no_network_the_built_in_extractor_runs_after_one_line(sim_rig, tmp_path):
    script = "import sys, nextview; print(*nextview.Recogniser(nextview.Library.open(sys.argv[1])).extractors)"
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    ran = subprocess.run(
        [sys.executable, "-c", script, sim_rig.library.path], env=offline, capture_output=True, text=True
    )
    assert ran.stdout == "colour-edges\n"
    (line,) = ran.stderr.splitlines()
    assert "cannot fetch facebook/dinov2-small" in line


def test_the_model_may_come_from_a_folder(sim_rig, tmp_path):
    method = MethodChoice("default", {"extractor": {"dinov2": {"folder": str(tmp_path)}}})
    with pytest.raises(NextviewError, match="cannot read 6 layers of DINOv2"):
        sim_rig.recogniser(method=method)
    (tmp_path / "model.safetensors").symlink_to(hf_hub_download("facebook/dinov2-small", "model.safetensors"))
    assert names(sim_rig, sim_rig.recogniser(method=method)) == 4


def test_a_run_is_drawn_as_the_frame_the_match_and_their_difference(sim_rig):
    recogniser = sim_rig.recogniser()
    state = sim_rig.run(recogniser).state
    pictures = list(recogniser.likelihood.draw(state))
    assert len(pictures) == len(state.visited)
    assert pictures[0].shape[1] > 1.6 * pictures[0].shape[0]


def test_a_region_of_interest_and_a_mask_file_correct_the_masks(tmp_path):
    spin, drawn = Turntable(SimSettings(count=1)).teaching_spin(0), np.zeros((240, 320), np.uint8)
    (folder := tmp_path / "thing").mkdir()
    for angle in range(0, 360, 45):
        (folder / f"{angle:03}.png").write_bytes(nextview.encode_image(spin.photo(angle)))
    drawn[60:110, 150:170] = 255
    (folder / "045.mask.png").write_bytes(nextview.encode_image(drawn))
    (folder / "180.mask.png").write_bytes(nextview.encode_image(np.full_like(drawn, 255)))
    advice = nextview.teach(tmp_path / "whole", folder).advice
    assert any("mask is doubtful" in each.text and "180" in each.text for each in advice)
    library = nextview.teach(tmp_path / "library", folder, roi=(0.2, 0.1, 0.8, 0.5)).library
    masks = Recogniser(library, ready=False).likelihood.masks(library.entries[0])
    assert (masks[45] == (drawn > 0)).all()
    assert masks[0][:120].any()
    assert not masks[0][120:].any()
