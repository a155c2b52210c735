import cv2
import pytest

from support.bench import Bench
from support.controllers import Grbl
from support.stations import cans, client, daemon, library, mosquitto

__all__ = ["cans", "client", "daemon", "library", "mosquitto"]


@pytest.fixture
def grbl(tmp_path):
    pytest.importorskip("serialx")
    with Grbl(tmp_path) as grbl:
        yield grbl


@pytest.fixture
def bench(tmp_path, grbl, library, monkeypatch):
    bench = Bench(tmp_path, grbl)
    monkeypatch.setattr(cv2, "VideoCapture", bench.webcam)
    return bench
