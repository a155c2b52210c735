"""nextview as users get it: in a fresh environment outside the checkout, with no extras.

All that needs the wheel's environment is one test, with subtests, so that parallel workers do not each make one.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import attrs
import pytest
from uv import find_uv_bin

from nextview.plugin.registry import KINDS
from support.brokers import Client, Mosquitto
from support.cans import teach_cans, write_config
from support.pages import ROOT, blocks

pytestmark = pytest.mark.timeout(1200)

_OF_THE_CHECKOUT = "PYTHONPATH", "VIRTUAL_ENV", "PYTEST_"
_NOT_ON_A_BARE_SYSTEM = re.compile(r"/lib(E?GL|X|xcb|glib|usb|udev|gomp|tbb|blas|openblas|lapack|jpeg|png)")


@attrs.frozen
class Environment:
    folder: Path

    @classmethod
    def fresh(cls, folder):
        (folder / "work").mkdir(parents=True)
        environment = cls(folder)
        environment.run(find_uv_bin(), "venv", "--python", sys.executable, folder / "venv")
        return environment

    @property
    def options(self):
        """For a process that runs as in a shell where the environment is active."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_OF_THE_CHECKOUT)}
        own = {
            "PATH": f"{self.folder / 'venv' / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "VIRTUAL_ENV": str(self.folder / "venv"),
            "LOKY_MAX_CPU_COUNT": "1",  # the other cores have other tests
            "UV_SYSTEM_CERTS": "1",
            "UV_CONSTRAINT": str(ROOT / "constraints.txt"),
            "UV_BUILD_CONSTRAINT": str(ROOT / "constraints.txt"),
            "PIP_CONSTRAINT": str(ROOT / "constraints.txt"),
        }
        return {"env": inherited | own, "cwd": self.folder / "work", "stdin": subprocess.DEVNULL, "text": True}

    def run(self, *words, within=""):
        options = self.options | {"cwd": self.folder / "work" / within}
        done = subprocess.run(list(map(str, words)), capture_output=True, **options)
        assert done.returncode == 0, f"{words}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def install(self, *packages):
        self.run(find_uv_bin(), "pip", "install", *packages)


@pytest.fixture
def repository(tmp_path):
    """The working tree, as the one commit of a new repository."""
    folder = tmp_path / "repository"
    ignored = shutil.ignore_patterns(".git", ".venv", "__pycache__", ".*_cache")
    shutil.copytree(ROOT, folder, ignore=ignored)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], [*author, "commit", "--message", "Test"]):
        subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)
    return folder


def assert_the_demo_runs(environment):
    where = environment.run("python", "-c", "import nextview; print(nextview.__file__)")
    assert Path(where).is_relative_to(environment.folder)
    trace = ["env", "LD_DEBUG=files", f"LD_DEBUG_OUTPUT={environment.folder / 'loaded'}"]  # glibc's list, by process
    printed = environment.run(*trace, "nextview", "demo", "--episodes", "2", "--json")
    decisions = [json.loads(line) for line in printed.splitlines()]
    assert len(decisions) == 2
    assert any(decision["outcome"] == "identified" for decision in decisions)
    traced = "".join(path.read_text() for path in environment.folder.glob("loaded.*"))
    loaded = set(re.findall(r"calling init: (/\S+)", traced))
    assert loaded or platform.libc_ver()[0] != "glibc"
    assert not [path for path in loaded if "site-packages" not in path and _NOT_ON_A_BARE_SYSTEM.search(path)]


def test_from_a_git_url(repository, tmp_path):
    environment = Environment.fresh(tmp_path / "user")
    environment.install(f"git+{repository.as_uri()}")
    installed = next((environment.folder / "venv").glob("lib/*/site-packages"))
    for package in (each for folder in ("framework", "plugins", "drivers") for each in (repository / folder).iterdir()):
        assert files_in(installed / package.name) == files_in(package)
    assert "dinov2" in environment.run("nextview", "plugins")


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def test_from_the_wheel(repository, tmp_path, subtests):
    environment = Environment.fresh(tmp_path / "user")
    environment.run(find_uv_bin(), "build", "--out-dir", tmp_path / "dist", repository)  # by way of the sdist
    environment.install(*(tmp_path / "dist").glob("*.whl"))
    assert_the_demo_runs(environment)

    environment.install("pip", "pytest", "pytest-asyncio")
    names = [f"my-{kind}" for kind in KINDS]
    for kind, name in zip(KINDS, names, strict=True):
        environment.run("nextview", "new-plugin", name, "--kind", kind)
    environment.run("pip", "install", f"./{names[0]}[test]")
    environment.install(*(f"./{name}" for name in names[1:]))  # the same packaging, and uv is quicker

    with subtests.test("each new plugin is listed"):
        listed = json.loads(environment.run("nextview", "plugins", "--json"))
        added = [(each["kind"], each["name"], each["package"]) for each in listed if each["package"] != "nextview"]
        assert added == list(zip(KINDS, names, names, strict=True))

    with subtests.test("their own tests pass"):
        assert "skipped" not in environment.run("pytest", *names)

    with subtests.test("a config can name them"):
        assert_a_rig_of_new_plugins_answers(environment, tmp_path)

    with subtests.test("the planner's tutorial"):
        printed, scored = follow(environment, "nextview_rival", "Tutorial: a new planner", "Testing")
        assert list(scored) == [f"default planner={name}" for name in ("least-time", "sweep", "rival")]
        assert scored["default planner=rival"]["measures"]["named"]["value"] > 0.5
        assert "planner rival (from nextview-rival)" in printed

    with subtests.test("the extractor's tutorial"):
        [(label, scored)] = follow(environment, "nextview_hog", "Tutorial: a new extractor")[1].items()
        assert "likelihood.extractor=hog" in label
        assert scored["measures"]["named"]["value"] > 0.5
        assert scored["measures"]["wrong_name"]["value"] == 0


def assert_a_rig_of_new_plugins_answers(environment, folder):
    keys = {kind: {"name": f"my-{kind}"} for kind in ("tracker", "matcher", "likelihood", "planner", "refiner")}
    keys["camera"] = {"driver": "my-camera", "width": 160, "height": 120}
    keys["positioner"] = {"driver": "my-positioner", "speed_deg_s": 3600, "settle_s": 0}
    keys["extractor.my-extractor"] = {"columns": 8}
    library = teach_cans(folder / "library", ["peas"])
    with Mosquitto(folder) as broker, Client(broker.port) as client:
        config = write_config(folder / "rig.toml", library=library, mqtt={"url": broker.url}, web={"port": 0}, **keys)
        with subprocess.Popen(["nextview", "run", config], **environment.options) as daemon:
            try:
                client.online()
                done = client.run(max_views=3)
            finally:
                daemon.terminate()
    assert [(each["object"], len(each["views"])) for each in done["decisions"]] == [(None, 3)], (
        "a test card is no object"
    )


def follow(environment, module, *sections):
    """Writes each block that starts with a file's name, and runs each block of commands. Gives output and scores."""
    folder, printed = environment.folder / "work" / module, ""
    folder.mkdir()
    for language, text in (block for section in sections for block in blocks("plugins.md", section)):
        if language == "sh":
            printed += environment.run("sh", "-e", "-c", text, within=folder)
        else:
            name, _, code = text.partition("\n")
            (folder / name.removeprefix("# ")).write_text(code)
    assert sum(len((folder / name).read_text().splitlines()) for name in ("pyproject.toml", f"{module}.py")) < 40
    return printed, json.loads((folder / "evaluation" / "report.json").read_text())["methods"]


@pytest.mark.parametrize("python", ["3.11", "3.13"])
@pytest.mark.parametrize(
    "machine", ["aarch64-manylinux_2_31", "aarch64-apple-darwin", "x86_64-apple-darwin", "x86_64-pc-windows-msvc"]
)
def test_the_base_install_and_serial_resolve_from_wheels_on_other_machines(machine, python):
    """glibc 2.31 is that of the oldest Raspberry Pi OS and JetPack in use."""
    target = ["--python-platform", machine, "--python-version", python, "--only-binary", ":all:"]
    words = [find_uv_bin(), "pip", "compile", "--quiet", "--extra", "serial", *target, ROOT / "pyproject.toml"]
    env = os.environ | {"UV_SYSTEM_CERTS": "1", "MACOSX_DEPLOYMENT_TARGET": "14.0"}
    done = subprocess.run(words, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and "serialx==" in done.stdout, done.stderr
