"""The perception process: its start, and what it keeps."""

import psutil
import pytest

PACKAGE = """
import time
import numpy as np
from nextview import *
from nextview_plugins.extractors.sift import Sift, SiftSettings

class Downloaded(Sift):
    def __init__(self, settings, context):
        print("downloading")
        time.sleep(1)
        super().__init__(settings, context)

class Hoarder:
    def __init__(self, settings, context):
        context.features("downloaded", Keypoints)

    def hypotheses(self, state):
        return Hypotheses.grid(["beans", "peas", "soup"], [0])

    def score(self, sighting, track, state):
        track.memory["cycle"] = track, np.ones(20_000_000, np.uint8)
        return np.zeros(len(track.belief.log_p))

@hookimpl
def nextview_plugins():
    yield Plugin("extractor", "downloaded", Downloaded, SiftSettings)
    yield Plugin("likelihood", "hoarder", Hoarder)
    yield Method("hoarding", "whole-frame", "hoarder", "sweep")
"""


@pytest.fixture
def installed(tmp_path):
    info = tmp_path / "hoarding-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: hoarding\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[nextview]\nhoarding = hoarding\n")
    (tmp_path / "hoarding.py").write_text(PACKAGE)
    return {"PYTHONPATH": str(tmp_path)}


def test_a_start_may_take_longer_than_a_view_and_info_names_the_extractor(daemon, client, installed):
    running = daemon(installed, method="hoarding", timeouts={"view_s": 0.5})
    client.online()
    assert client.all("info")[0]["extractors"] == ["downloaded"]
    assert "downloading" in running.err and running.out == ""


def test_what_a_run_leaves_in_cycles_is_freed_before_the_next(daemon, client, installed):
    running = daemon(installed, method="hoarding")
    client.online()
    [worker], sizes = psutil.Process(running.process.pid).children(), []
    for _ in range(15):
        assert client.run(max_views=1)["decisions"]
        sizes.append(worker.memory_info().rss)
    assert max(sizes) - min(sizes) < 50e6
