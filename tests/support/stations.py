"""Fixtures for tests of rigs and the daemon. A conftest.py imports them."""

import contextlib
import shutil

import pytest

from support.brokers import Client, Command, Mosquitto
from support.cans import teach_cans, write_config, write_spin


@pytest.fixture(scope="session")
def cans(tmp_path_factory):
    """A library of three cans, and a recording of the peas at yaw 40. Not to be changed."""
    folder = tmp_path_factory.mktemp("cans")
    teach_cans(folder / "library")
    write_spin(folder / "case", "peas", 40)
    return folder


@pytest.fixture
def library(cans, tmp_path):
    return shutil.copytree(cans / "library", tmp_path / "library")


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


@pytest.fixture
def client(mosquitto):
    with Client(mosquitto.port) as client:
        yield client


@pytest.fixture
def daemon(cans, library, mosquitto, tmp_path):
    """Starts `nextview run` on the recording. Keywords replace the config's keys and tables."""
    with contextlib.ExitStack() as stack:

        def start(env=None, **keys):
            usual = {"library": library, "camera": {"driver": "replay", "path": cans / "case"}}
            usual["web"] = {"enabled": False}
            config = write_config(tmp_path / "rig.toml", **{**usual, "mqtt": {"url": mosquitto.url}, **keys})
            return stack.enter_context(Command(tmp_path, "run", config, env=env))

        yield start
