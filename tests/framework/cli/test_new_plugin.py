"""What `new-plugin` writes and refuses. tests/test_install.py installs the packages and runs their tests."""

import subprocess
import sys
import tomllib

import pytest

from nextview.cli import main
from nextview.plugin.registry import KINDS


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_kind_passes_ruff_and_strict_mypy(tmp_path):
    for kind in KINDS:
        main(["new-plugin", f"a-name-as-long-as-it-may-be-{kind}".ljust(40, "x"), "--kind", kind])
    sources = [*tmp_path.glob("*/src/*"), *tmp_path.glob("*/tests/*.py")]
    for command in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy", "--strict", *sources]):
        done = subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "module"),
    [("json", "nextview_json"), ("3D.Cam", "nextview_3d_cam"), ("nextview-lidar", "nextview_lidar")],
)
def test_any_package_name_gives_a_module_that_can_be_imported(tmp_path, name, module):
    (tmp_path / name).mkdir()
    main(["new-plugin", name, "--kind", "camera"])
    project = tomllib.loads((tmp_path / name / "pyproject.toml").read_text())["project"]
    assert (project["name"], project["entry-points"]["nextview"]) == (name, {module: module})
    assert (tmp_path / name / "src" / module / "py.typed").exists()


@pytest.mark.parametrize(
    "name", ["../up", "two words", 'q"uote', "café", "x" * 41, "end-", "numpy", "NextView", "plugins"]
)
def test_a_name_that_cannot_work_is_refused(tmp_path, name):
    with pytest.raises(SystemExit, match=r"^nextview: (a name may have|a package called)"):
        main(["new-plugin", name, "--kind", "planner"])
    assert not list(tmp_path.iterdir())


def test_it_never_overwrites(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "README.md").write_text("my notes")
    with pytest.raises(SystemExit, match="exists"):
        main(["new-plugin", "mine", "--kind", "planner"])
    assert (tmp_path / "mine" / "README.md").read_text() == "my notes"


def test_a_name_that_is_taken_gets_a_warning(tmp_path, capsys):
    main(["new-plugin", "sweep", "--kind", "planner"])
    assert "must be called sweep:sweep" in capsys.readouterr().err
    assert 'name = "sweep:sweep"' in (tmp_path / "sweep" / "README.md").read_text()
