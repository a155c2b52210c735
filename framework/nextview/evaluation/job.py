"""`evaluate`: teach, run, score, report."""

import asyncio
import importlib.metadata
import json
import tempfile
import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from nextview.base.errors import NextviewError
from nextview.base.parallel import parallel_map, workers
from nextview.core.messages import InspectionRequest, Request
from nextview.evaluation import page, statistics
from nextview.evaluation.bop import BopSet
from nextview.evaluation.datasets import MAX_EPISODES, Dataset, Recordings, Simulation, check_taught, open_dataset
from nextview.evaluation.episodes import Episode
from nextview.evaluation.runs import Run, Trial
from nextview.library.store import Library
from nextview.pipeline.teaching import teach
from nextview.plugin.method import MethodChoice
from nextview.plugin.registry import Registry

Methods = str | MethodChoice | Iterable[str | MethodChoice] | Mapping[str, str | MethodChoice]


def evaluate(
    dataset: str | Path,
    methods: Methods = "default",
    *,
    episodes: int | None = None,
    seed: int = 0,
    request: Request | None = None,
    sim: Mapping[str, Any] | None = None,
    library: str | Path | None = None,
    out: str | Path | None = None,
    scheduler: str | None = None,
    jobs: int | None = None,
    registry: Registry | None = None,
    inspect: bool = False,
) -> dict[str, Any]:
    """Score methods on the same episodes of a data set's folder, or of a simulated set such as "sim:household".

    `methods` may map labels to methods; the others are compared with the first. `sim` holds the simulator's settings.
    The objects are taught afresh, unless `library` names one that has them. The result is what report.json holds;
    that and report.html are written if `out` names a folder, and for a BOP data set so are its results files.
    Parts are inspected, and not only identified, with `inspect` or where the truth tells of faults.
    """
    if episodes is not None and not 1 <= episodes <= MAX_EPISODES:
        raise NextviewError(f"episodes must be from 1 to {MAX_EPISODES}, not {episodes}")
    if seed < 0:
        raise NextviewError(f"seed must be at least 0, not {seed}")
    registry, request = registry or Registry.installed(), request or Request()
    source = open_dataset(dataset, seed, sim or {}, registry)
    listed = source.episodes(episodes, seed)
    if (inspect or listed[0].inspected) and not isinstance(request, InspectionRequest):
        request = InspectionRequest().over(request)
    sensor = "depth" if source.rig(listed[0], registry).camera.has_depth else "colour"
    choices = {label: _seeded(choice, seed, registry, sensor) for label, choice in _labelled(methods).items()}
    taught = None if library is None else Library.open(library)
    folder = None if out is None else Path(out).expanduser().resolve()
    # The scratch folder is beside the report, where a cluster's workers can be expected to see it.
    with _scratch(folder) as scratch, workers(scheduler, jobs):
        teaching = None
        if taught is None:
            taught, teaching = _teach(source, Path(scratch))
        for episode in listed:
            check_taught(episode.truth or (), taught, f"truth.json, {episode.name}")
        trial = Trial(uuid.uuid4().hex, source, taught.path.resolve(), choices, request, registry)
        try:
            prepare_s = {label: _prepare_s(trial, listed[0], label) for label in choices}
            own = {label: asyncio.run(trial.bench().ready(listed[0], label)).method.max_error for label in choices}
            by_episode = parallel_map(trial.run, listed, "Evaluating", worth=4)
        finally:
            trial.release()
        runs = dict(zip(choices, zip(*by_episode, strict=True), strict=True))
        report = {
            "nextview": importlib.metadata.version("nextview"),
            "dataset": str(dataset),
            "seed": seed,
            "episode_count": len(listed),
            "request": request,
            "inspection": isinstance(request, InspectionRequest),
            "sim": source.settings if isinstance(source, Simulation) else None,
            "objects": len(taught.names),
            "teaching": teaching,
            "methods": {
                label: {"name": choice.name, "changes": choice.changes, "prepare_s": prepare_s[label]}
                | {"max_error": request.max_error or own[label]}
                | statistics.summary(runs[label])
                for label, choice in choices.items()
            },
            "paired": _paired(runs),
            "episodes": [_row(run) for each in by_episode for run in each],
        }
        text = json.dumps(report, default=_plain, allow_nan=False, indent=1)
        result: dict[str, Any] = json.loads(text)
        if folder:
            (folder / "report.json").write_text(text, "utf-8")
            (folder / "report.html").write_text(page.render(result, runs, taught), "utf-8")
        if folder and isinstance(source, BopSet):
            for label, its_runs in runs.items():
                source.write_results(folder, label, ((run.episode, run.compute_s, run.estimates) for run in its_runs))
    return result


def _labelled(methods: Methods) -> dict[str, MethodChoice]:
    if isinstance(methods, str | MethodChoice):
        methods = [methods]
    labelled = {}
    for label, method in methods.items() if isinstance(methods, Mapping) else (("", each) for each in methods):
        choice = MethodChoice(method) if isinstance(method, str) else method
        changes = [f"{part}.{key}={value}" for part, table in choice.changes.items() for key, value in table.items()]
        labelled[label or " ".join([choice.name, *changes]).replace(".name=", "=")] = choice
    if not labelled:
        raise NextviewError("name at least one method")
    return labelled


def _seeded(choice: MethodChoice, seed: int, registry: Registry, sensor: str) -> MethodChoice:
    """Check a method, and give the seed to a planner that takes one."""
    _, settings = choice.resolve(registry, sensor)[1]["planner"]
    if not hasattr(settings, "seed"):
        return choice
    return attrs.evolve(
        choice, changes={**choice.changes, "planner": {"seed": seed, **choice.changes.get("planner", {})}}
    )


def _scratch(folder: Path | None) -> "tempfile.TemporaryDirectory[str]":
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix=".nextview-", dir=folder)
    except OSError as error:
        raise NextviewError(f"cannot write to the folder {folder}: {error.strerror}") from None


def _teach(source: Dataset, scratch: Path) -> tuple[Library, dict[str, Any]]:
    lessons = source.lessons(scratch)
    started_s = time.monotonic()
    path, samples = scratch / "library", source.samples() if isinstance(source, Recordings) else {}
    taught = [teach(path, *lessons)] if lessons or not samples else []
    taught += [teach(path, *paths, name=name, add=True) for name, paths in samples.items()]
    library = taught[-1].library
    return library, {
        "teach_s": round(time.monotonic() - started_s, 3),
        "photos": sum(len(entry.photos) for entry in library.entries),
        "surfaces": sum(bool(entry.surface) for entry in library.entries),
        "advice": [advice.text for each in taught for advice in each.advice],
    }


def _prepare_s(trial: Trial, episode: Episode, method: str) -> float:
    """Build a method here first, so that the workers all find the same features and indexes in the cache."""
    started_s = time.monotonic()
    asyncio.run(trial.bench().ready(episode, method))
    return round(time.monotonic() - started_s, 3)


def _paired(runs: Mapping[str, Sequence[Run]]) -> dict[str, Any]:
    first, *others = runs
    return {label: {"against": first, "measures": statistics.comparison(runs[first], runs[label])} for label in others}


def _row(run: Run) -> dict[str, Any]:
    return attrs.asdict(run, filter=lambda field, _: field.name not in ("pictures", "estimates")) | {
        "rig_s": round(run.rig_s, 4)
    }


def _plain(value: object) -> object:
    return attrs.asdict(value) if attrs.has(type(value)) else dict(value) if isinstance(value, Mapping) else str(value)  # type: ignore[arg-type]
