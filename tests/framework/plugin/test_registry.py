"""Other people's packages, as pip leaves them: broken, noisy or clashing."""

import json
import sys
import uuid

import pytest

import nextview
from nextview import Context, Keypoints, PluginError, Registry
from nextview.cli import main

pytest_plugins = ["nextview.testing.fixtures"]

HOOK = "from nextview import *\n@hookimpl\ndef nextview_plugins():\n    return [{}]\n"
SPREAD = '"nextview.starters.planner:Spread", "nextview.starters.planner:Settings"'


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(package, source):
        module, info = f"m{uuid.uuid4().hex}", tmp_path / f"{package.replace('-', '_')}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[nextview]\nplugin = {module}\n")
        (tmp_path / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        return tmp_path / f"{module}.py"

    return write


def assert_the_default_method_works(sim_rig):
    run = sim_rig.run(sim_rig.recogniser())
    assert run.decisions[0].object == run.truth[0]["object"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import a_missing_sdk", "a_missing_sdk"),
        ("import sys; print('usage'); sys.exit(3)", "SystemExit(3)"),
        ("def broken(:", "SyntaxError"),
        ("def nextview_plugins(): return []", "hookimpl"),
        (HOOK.replace("nextview_plugins", "nextview_plugin"), "unknown hook"),
        (HOOK.format("1 / 0"), "ZeroDivisionError"),
        (HOOK.format("'planner'"), "only Plugin and Method"),
        (HOOK.format("Plugin('planer', 'x', object)"), "planer"),
    ],
)
def test_a_broken_package_is_named_and_stops_only_those_who_want_it(install, capsys, sim_rig, source, cause):
    install("bad-apple", source)
    main(["plugins", "--json"])
    out, err = capsys.readouterr()
    assert {each["package"] for each in json.loads(out)} == {"nextview"}
    assert "bad-apple" in err.splitlines()[-1] and cause in err.splitlines()[-1]
    with pytest.raises(PluginError, match=r"unknown planner 'apple'.*bad-apple"):
        Registry.installed().plugin("planner", "apple")
    assert_the_default_method_works(sim_rig)


def test_a_plugin_that_exits_when_first_used_is_listed_and_then_named(install, tmp_path, sim_rig):
    (tmp_path / "quitting.py").write_text("raise SystemExit('no licence')")
    install("lazy-one", HOOK.format("Plugin('planner', 'lazy', 'quitting:Planner')"))
    assert not Registry.installed().faults
    message = r"planner 'lazy' \(from lazy-one\) failed to import: SystemExit\('no licence'\)"
    with pytest.raises(PluginError, match=message):
        sim_rig.recogniser(method=nextview.MethodChoice.parse("default", planner="lazy"))
    with pytest.raises(SystemExit, match=message):
        main(["plugins", "lazy"])


def test_a_clash_with_a_built_in_changes_no_rig(install, capsys, sim_rig):
    offers = f"Plugin('planner', 'least-time', {SPREAD}), Method('default', 'none', 'none', 'none')"
    install("squatter", HOOK.format(offers))
    main(["plugins"])
    err = capsys.readouterr().err
    assert "planner 'least-time' clashes: it is offered by nextview and squatter" in err
    assert "method 'default' clashes" in err
    assert_the_default_method_works(sim_rig)
    assert Registry.installed().plugin("planner", "least-time").package == "nextview"
    assert Registry.installed().plugin("planner", "squatter:least-time").package == "squatter"


def test_a_clash_between_two_packages_is_an_error_that_says_how_to_choose(install):
    for package in ("left", "right"):
        install(package, HOOK.format(f"Plugin('planner', 'twin', {SPREAD})"))
    with pytest.raises(PluginError, match="offered by left and right; write left:twin or right:twin"):
        Registry.installed().plugin("planner", "twin")
    assert Registry.installed().plugin("planner", "right:twin").package == "right"


def test_the_built_ins_do_not_clash():
    assert Registry.installed().clashes == Registry.installed().faults == ()


def test_a_likelihood_given_the_wrong_features_names_both_packages(install, sim_rig):
    cells = "nextview.starters.extractor"
    install("my-cells", HOOK.format(f"Plugin('extractor', 'cells', '{cells}:ColourCells', '{cells}:Settings')"))
    with pytest.raises(PluginError) as caught:
        sim_rig.recogniser(method=nextview.MethodChoice.parse("binary-b", ["likelihood.extractor=cells"]))
    assert str(caught.value) == (
        "likelihood 'binary' (from nextview) cannot start: "
        "extractor 'cells' (from my-cells) gives Cells, but Keypoints are needed here"
    )


def test_settings_that_are_no_attrs_class_are_named(install):
    install("plain", HOOK.format("Plugin('planner', 'plain', object, dict)"))
    with pytest.raises(PluginError, match=r"\(from plain\) has settings that are not an attrs class"):
        Registry.installed().plugin("planner", "plain").configure({})


def test_an_edited_extractor_does_not_meet_its_old_features(install, sim_rig):
    source = "from nextview_plugins.extractors.sift import *\nclass Mine(Sift): pass\n"
    file = install("edited", source + HOOK.format("Plugin('extractor', 'mine', Mine, SiftSettings)"))
    before = Context(sim_rig.library).features("mine", Keypoints).key
    assert Context(sim_rig.library).features("mine", Keypoints).key == before
    file.write_text(file.read_text() + "# edited\n")
    assert file.stem in sys.modules
    assert Context(sim_rig.library).features("mine", Keypoints).key != before


def test_one_plugins_settings_are_shown_on_request(capsys):
    main(["plugins", "sweep"])
    assert "step_deg = 0.0" in (out := capsys.readouterr().out) and "-180 to 180" in out
    main(["plugins", "replay", "--json"])
    [replay] = json.loads(capsys.readouterr().out)
    assert (replay["settings"][0]["name"], replay["settings"][0]["default"]) == ("path", None)
    main(["plugins", "binary-b"])
    assert "uniqueness" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="did you mean 'sweep'"):
        main(["plugins", "swep"])
