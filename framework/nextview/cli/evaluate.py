import itertools
import re
from pathlib import Path
from typing import Annotated

import attrs
from cyclopts import Parameter

from nextview import evaluation
from nextview.base.settings import structure
from nextview.cli.output import print_json
from nextview.core.messages import Request
from nextview.evaluation import table
from nextview.plugin.method import MethodChoice, parse_assignments


def evaluate(
    dataset: str,
    /,
    *,
    method: tuple[str, ...] = ("default",),
    likelihood: tuple[str, ...] = (),
    planner: tuple[str, ...] = (),
    changes: Annotated[tuple[str, ...], Parameter(name="--set")] = (),
    episodes: int | None = None,
    seed: int = 0,
    max_error: float | None = None,
    yaw_tolerance_deg: float | None = None,
    max_views: int | None = None,
    inspect: bool = False,
    library: Path | None = None,
    out: Path = Path("evaluation"),
    json: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Score methods on the same episodes, and write report.json and report.html.

    Args:
        dataset: A folder with objects/, recordings/ and truth.json; a BOP data set or one of its splits; or
            sim:household, sim:look-alikes, sim:parts, sim:faults or sim:table.
        method: A method, with any changes of its own after commas, as in binary-b,likelihood.p_c=0.6. May be
            repeated; the others are compared with the first.
        likelihood: Use this likelihood in each method. May be repeated.
        planner: Use this planner in each method. May be repeated.
        changes: Change a setting of every method (likelihood.p_c=0.6), of the simulator (sim.count=20) or of the
            request (max_views=3). May be repeated.
        episodes: How many. Left out, every recording, or 100 simulated episodes.
        seed: Seeds the simulator, the choice among recordings, and a random planner.
        max_error: The accepted chance of a wrong answer.
        yaw_tolerance_deg: Count a yaw that is further out as a wrong answer.
        max_views: Answer after this many views, undecided if need be.
        inspect: Inspect the parts, and score the verdicts. A data set whose truth tells of faults implies it.
        library: A library that already has the objects, in place of teaching them.
        out: The folder for the report.
        json: Print the report as JSON, in place of the table.
        jobs: How many local processes. Left out, one for each core.
        scheduler: A Dask scheduler's address, in place of local processes.
    """
    terms = {"max_error": max_error, "yaw_tolerance_deg": yaw_tolerance_deg, "max_views": max_views}
    shared = [change for change in changes if re.match(r"(?!\s*sim\.)[^=]*\.", change)]  # PART.KEY=VALUE
    others = parse_assignments(change for change in changes if change not in shared)
    sim = others.pop("sim") if isinstance(others.get("sim"), dict) else {}
    choices = []
    for spec, one, other in itertools.product(method, likelihood or [None], planner or [None]):
        name, *own = re.split(r",(?=[\w.-]+=)", spec)
        choice = MethodChoice.parse(name, [*shared, *own], likelihood=one, planner=other)
        choices.append(attrs.evolve(choice, folder=Path.cwd()))
    report = evaluation.evaluate(
        dataset,
        choices,
        episodes=episodes,
        seed=seed,
        request=structure(Request, terms | others),
        sim=sim,
        library=library,
        out=out,
        scheduler=scheduler,
        jobs=jobs,
        inspect=inspect,
    )
    if json:
        print_json(report)
        return
    rows = [("", list(report["methods"]))]
    rows += [(title, [value for value, _ in cells]) for title, cells in table.figures(report)]
    widths = [max(map(len, column)) for column in zip(*((title, *cells) for title, cells in rows), strict=True)]
    for title, cells in rows:
        print(title.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
    if warning := table.unequal_terms(report):
        print(warning)
    print(table.teaching_line(report), f"Wrote {out / 'report.html'} and report.json.")
