import json
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import nextview
from nextview import MethodChoice, NextviewError, Request
from nextview.cli import main
from nextview.evaluation import table
from nextview_drivers.sim import SimSettings, Turntable
from support.clusters import two_workers

SIM = {"count": 3, "width": 160, "height": 120, "teaching_step_deg": 60, "step_deg": 60}
MARKUP = "<img src=x onerror=alert(1)> & 茶"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Two printed objects. The recordings are their own teaching photos, and one is labelled a stranger."""
    folder = tmp_path_factory.mktemp("data set")
    for name, lesson in zip(
        ("carton", MARKUP), Turntable(SimSettings(teaching_step_deg=90)).lessons(slice(0, 3, 2)), strict=True
    ):
        (folder / "objects" / name).mkdir(parents=True)
        for angle, photo in lesson.photos.items():
            (folder / "objects" / name / f"{angle:03.0f}.png").write_bytes(photo)
    for recording, name in (("a", "carton"), ("b", MARKUP), ("c", MARKUP)):
        shutil.copytree(folder / "objects" / name, folder / "recordings" / recording)
    truth = {
        "a": [{"object": "carton", "yaw_deg": 357, "note": "x"}],
        "b": [{"object": MARKUP, "yaw_deg": 25}],
        "c": [{"object": None}],
    }
    (folder / "truth.json").write_text(json.dumps(truth, ensure_ascii=False), "utf-8-sig")
    return folder


@pytest.fixture(scope="module")
def out(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    main(
        [
            "evaluate",
            str(dataset),
            "--method",
            "occlusion-b",
            "--method",
            "binary-a,likelihood.p_c=0.75",
            "--out",
            str(folder),
        ]
    )
    return folder


def untimed(report):
    return [
        {key: row[key] for key in ("episode", "method", "views", "move_s")}
        | {"beliefs": [(s["result"], s["truth"], s["belief"]) for s in row["scores"]]}
        for row in report["episodes"]
    ]


def test_the_report_holds_the_figures_that_the_recordings_imply(out):
    assert sorted(path.name for path in out.iterdir()) == ["report.html", "report.json"]
    report = json.loads((out / "report.json").read_bytes())
    method = report["methods"]["binary-a likelihood.p_c=0.75"]
    values = {name: each["value"] for name, each in method["measures"].items()}
    expected = {"named": 1, "posed": 0.5, "wrong_name": 1 / 3, "strangers_unknown": 0, "views": 2}
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert method["errors"]["yaw_error_deg"]["median"] == (3 + 25) / 2
    assert method["by_views"] == {"leading": [1, 1], "named": [0, 1]}
    assert method["confusion"]["diagonal_sum"] == pytest.approx(2 * 0.9)
    assert method["max_error"] == 0.2
    assert method["confusion"]["rows"][" unknown"]["answers"] == {MARKUP: 1}
    assert method["calibration"]["error"] == pytest.approx(0.9 - 2 / 3)
    views = report["paired"]["binary-a likelihood.p_c=0.75"]["measures"]["views"]
    assert (views["difference"]["low"], views["ratio"]["high"]) == (1, 2)
    assert len(report["episodes"]) == 6
    assert all(row["rig_s"] == pytest.approx(row["move_s"] + row["compute_s"], abs=1e-3) for row in report["episodes"])
    assert report["teaching"]["photos"] == 8


@pytest.mark.parametrize("max_error", [None, 0.1])
def test_the_report_says_if_the_methods_ran_at_different_max_errors(out, max_error):
    report = json.loads((out / "report.json").read_bytes())
    for own, method in zip((0.01, 0.2), report["methods"].values(), strict=True):
        method["max_error"] = max_error or own
    assert ("different max_errors" in table.unequal_terms(report)) == (max_error is None)
    assert [value for value, _ in next(table.figures(report))[1]] == (["0.1"] * 2 if max_error else ["0.01", "0.2"])


def test_the_page_loads_nothing_keeps_names_as_text_and_pictures_each_failure(out):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")

    def look():
        with playwright.sync_playwright() as driver:
            page, fetched = (
                driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": 390, "height": 800}),
                [],
            )
            page.on("request", lambda request: fetched.append(request.url))
            page.goto((out / "report.html").as_uri())
            assert [url for url in fetched if not url.startswith("data:")] == [page.url]
            assert page.locator("img, script").count() == 0
            assert page.locator(".failure").count() == 2
            assert f"a stranger → {MARKUP}" in page.locator(".failure").first.text_content()
            assert page.locator(".failure use").first.evaluate("use => use.getBBox().width") == 4
            for matrix in page.locator("details:has(svg[aria-label='Confusion matrix'])").all():
                blue = [float(cell.split()[-1]) for cell in matrix.locator("rect[fill*=blue]").all_text_contents()]
                assert f"sums to {sum(blue):.2f} of" in matrix.locator("summary").text_content()
            assert page.locator(".charts svg").count() == 6
            assert page.evaluate("document.documentElement.scrollWidth") <= 390

    with ThreadPoolExecutor(1) as thread:  # Playwright's own event loop must not meet the tests'
        thread.submit(look).result()


def test_every_method_gets_the_same_simulated_episodes_and_options_reach_their_parts(tmp_path, capsys):
    changes = [word for key, value in (SIM | {"empty": 0.3}).items() for word in ("--set", f"sim.{key}={value}")]
    words = ["evaluate", "sim:look-alikes", "--method", "binary-b", "--likelihood", "occlusion", "--planner", "sweep"]
    words += ["--planner", "random", "--set", "max_views=2", "--seed", "7", "--episodes", "5", "--jobs", "1", "--json"]
    main([*words, *changes, "--out", str(tmp_path)])
    report = json.loads(capsys.readouterr().out)
    first, second = report["methods"].values()
    assert first["changes"] == {"likelihood": {"name": "occlusion"}, "planner": {"name": "sweep"}}
    assert second["changes"]["planner"] == {"name": "random", "seed": 7}
    truths = [row["scores"][0]["truth"] for row in report["episodes"]]
    world = Turntable(SimSettings(objects="look-alikes", seed=7, empty=0.3, **SIM))
    assert truths[::2] == truths[1::2]
    assert [each and each["yaw_deg"] for each in truths[::2]] == [
        next((t["yaw_deg"] for t in world.episode(i).truth()), None) for i in range(5)
    ]
    assert max(len(row["views"]) for row in report["episodes"]) == 2


def test_on_a_simulated_table_every_object_is_scored_and_a_failure_is_pictured(tmp_path):
    # No single view can be this sure, so there is something to picture.
    request = Request(max_views=1, max_error=1e-6)
    sim = {"count": 2, "strangers": 0.5, "table": {"objects": 4}}
    (row,) = nextview.evaluate("sim:table", episodes=1, sim=sim, request=request, out=tmp_path, jobs=1)["episodes"]
    taught = [score for score in row["scores"] if score["kind"] == "taught"]
    assert len(row["scores"]) == 4
    assert taught and all(score["leading"] == [True] for score in taught)
    assert (tmp_path / "report.html").read_text("utf-8").count("data:image/jpeg") == 1


def test_a_sample_of_recordings_can_be_scored_against_a_library_that_is_left_as_it_was(dataset, tmp_path):
    library = nextview.teach(tmp_path, dataset / "objects").library
    report = nextview.evaluate(
        dataset, {"mine": "binary-b"}, episodes=2, library=tmp_path, request=Request(max_views=1)
    )
    assert (report["teaching"], [row["method"] for row in report["episodes"]]) == (None, ["mine"] * 2)
    assert nextview.Library.open(tmp_path) == library
    with pytest.raises(NextviewError, match="the library lacks an object of this episode"):
        nextview.evaluate("sim:household", "binary-b", episodes=1, sim=SIM, library=tmp_path)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sim:househld"], "sim.objects must be one of"),
        (["sim:parts", "--set", "sim.cuont=3"], "did you mean 'sim.count'"),
        (["sim:parts", "--set", "max_view=3"], "did you mean 'max_views'"),
        (["sim:parts", "--method", "binary-c"], "unknown method 'binary-c'"),
        (["sim:parts", "--episodes", "0"], "episodes must be from 1"),
        (["nowhere"], "nowhere is not a data set's folder"),
        (["."], "truth.json: No such file"),
    ],
)
def test_a_bad_command_is_refused_in_one_line_before_any_work(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=message):
        main(["evaluate", *words])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ("{", "is not valid JSON"),
        ("[]", "must map each recording's name"),
        ('{"z": []}', "lists 'z', which is not in"),
        ('{"a": {"object": "carton"}}', "must be a list"),
        ('{"a": [{"object": "carton", "yaw_deg": "left"}]}', "yaw_deg must be a number"),
        ('{"a": [{"object": ""}]}', "a name must have 1 to"),
        ('{"a": [{"object": "cartn"}]}', "did you mean 'carton'"),
    ],
)
def test_a_bad_truth_file_is_refused_with_the_cause(dataset, tmp_path, truth, message):
    shutil.copytree(dataset, tmp_path, dirs_exist_ok=True)
    (tmp_path / "truth.json").write_text(truth)
    with pytest.raises(NextviewError, match=message):
        nextview.evaluate(tmp_path, "binary-b", jobs=1)


def test_a_cluster_that_loses_a_worker_and_local_processes_both_give_the_results_of_one_process(tmp_path):
    marks = tmp_path / "marks"
    marks.mkdir()

    def held(settings, context):
        """A planner that, in a worker, waits at its first step until one of the workers has been killed."""
        import os

        sweep = context.registry.plugin("planner", "sweep")
        if "dask" in sys.argv[0]:
            (marks / str(os.getpid())).touch()
            while not (tmp_path / "killed").exists():
                time.sleep(0.05)
        return sweep.build(sweep.configure({}), context)

    registry = nextview.Registry.installed(nextview.Plugin("planner", "held", held))

    def run(**where):
        method = MethodChoice.parse("binary-b", planner="held")
        return nextview.evaluate("sim:household", method, episodes=12, sim=SIM, registry=registry, **where)

    with two_workers() as (address, doomed), ThreadPoolExecutor(1) as thread:
        running = thread.submit(run, scheduler=address)
        while not (marks / str(doomed.pid)).exists() and not running.done():
            time.sleep(0.05)
        doomed.kill()
        (tmp_path / "killed").touch()
        on_cluster = running.result()
    assert len(list(marks.iterdir())) == 2
    assert untimed(on_cluster) == untimed(run(jobs=2)) == untimed(run(jobs=1))
