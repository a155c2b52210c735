"""The framework finds the plugins that it needs by their roles."""

import ast
from pathlib import Path

import pytest

import nextview
from nextview import Plugin, PluginError, Registry
from nextview.cli import main

# These are also a URL's scheme, and the simulator's prefix and settings in `evaluate`.
HOMONYMS = {"mqtt": {"broker.py"}, "sim": {"datasets.py", "job.py", "evaluate.py", "simulated.py"}}


def test_the_framework_names_no_plugin():
    names = {item.name for item in Registry.installed().items if isinstance(item, Plugin)}
    named = [
        (path.name, node.value)
        for path in Path(nextview.__file__).parent.rglob("*.py")
        if path.parent.name != "starters"
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and node.value in names and path.name not in HOMONYMS.get(node.value, ())
    ]
    assert not named


def test_a_package_can_take_a_role_but_not_displace_nextviews_own():
    theirs = Plugin("camera", "theirs", dict, package="other", roles=("simulator",))
    assert Registry((theirs, *Registry.installed().items)).in_role("simulator").name == "sim"
    assert Registry((theirs,)).in_role("simulator") is theirs


def test_a_role_that_nothing_takes_is_one_line_with_the_broken_packages():
    with pytest.raises(PluginError, match="has the role 'by-hand'; package x failed"):
        Registry((), ("package x failed",)).in_role("by-hand")


def test_a_misspelt_role_is_refused():
    with pytest.raises(ValueError, match="simulater"):
        Plugin("camera", "theirs", dict, roles=("simulater",))


@pytest.mark.parametrize(("camera", "by_hand"), [([], True), (["--camera", "nextview:sim"], False)])
def test_init_adds_a_positioner_only_for_a_camera_without_its_own(tmp_path, camera, by_hand):
    main(["init", str(tmp_path / "rig.toml"), *camera])
    assert ('driver = "manual"' in (tmp_path / "rig.toml").read_text()) == by_hand
