"""The report as one HTML page that needs no other file and no script."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from nextview.evaluation import charts, table
from nextview.evaluation.runs import PICTURE_SIDE, Run
from nextview.evaluation.scoring import Score
from nextview.library.store import Library

_MAX_PICTURED = 500  # failures of each method
_GRAVITY = {"wrong name": 0, "wrong pose": 1, "missed": 2, "no pose": 3, "escape": 0, "false alarm": 1, "unsure": 2}


class _Pictures:
    """Numbers each picture, so that the page holds it once however often it is shown."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self.numbers: dict[str, int] = {}

    def number(self, jpeg: bytes) -> int:
        return self.numbers.setdefault(base64.b64encode(jpeg).decode(), len(self.numbers))

    def taught(self, name: str, resting_pose: str | None, shows_deg: float) -> int | None:
        """The teaching photo nearest to an angle."""
        for entry in self._library.entries:
            if entry.name == name and resting_pose in (None, entry.resting_pose) and entry.photos:
                return self.number(self._library.jpeg(entry, shows_deg, PICTURE_SIDE))
        return None

    def of(self, run: Run) -> list[tuple[str, int]]:
        """Captions and numbers: the views, then the true and the named object as they would look in the first."""
        strip = [(f"view {view:g}", self.number(jpeg)) for view, jpeg in run.pictures]
        for failure in (each for each in run.failures if not each.inspected):
            for caption, each in (("true", failure.truth), ("answer", failure.decision)):
                if each and each.object:
                    number = self.taught(each.object, each.resting_pose, (each.yaw_deg or 0) + run.views[0])
                    strip += [(f"{caption}: {each.object}", number)] if number is not None else []
        return strip


def render(report: Mapping[str, Any], runs: Mapping[str, Sequence[Run]], library: Library) -> str:
    pictures, sections = _Pictures(library), []
    for label, own in runs.items():
        failed = sorted(
            (run for run in own if run.failures), key=lambda run: min(_GRAVITY[s.result] for s in run.failures)
        )
        sections.append(
            {
                "label": label,
                "confusion": report["methods"][label]["confusion"],
                "matrix": charts.matrix(report["methods"][label]["confusion"]),
                "failures": [(run, pictures.of(run)) for run in failed[:_MAX_PICTURED]],
                "failed": len(failed),
                "runs": own,
            }
        )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nextview.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.j2").render(
        report=report,
        figures=list(table.figures(report)),
        differences=list(table.differences(report)),
        unequal_terms=table.unequal_terms(report),
        teaching=table.teaching_line(report),
        charts=[chart for chart in _charts(report, runs) if any(chart.lines)],
        sections=sections,
        pictures=pictures.numbers,
        truth=_truth,
        answer=_answer,
    )


def _charts(report: Mapping[str, Any], runs: Mapping[str, Sequence[Run]]) -> list[charts.Chart]:
    methods = report["methods"].values()

    def errors(name: str, scale: float = 1) -> list[list[float]]:
        found = [[getattr(score, name) for run in own for score in run.scores] for own in runs.values()]
        return [[error * scale for error in own if error is not None] for own in found]

    return [
        charts.by_views("Taught objects that lead the belief", [method["by_views"]["leading"] for method in methods]),
        charts.by_views("Taught objects named by then", [method["by_views"]["named"] for method in methods]),
        charts.reliability([method["calibration"] for method in methods]),
        charts.cumulative("Yaw error, of right names", "degrees, at most", errors("yaw_error_deg"), 30),
        charts.cumulative(
            "Position error, of right names", "millimetres, at most", errors("position_error_m", 1000), 30
        ),
        charts.cumulative("Rotation error, of right names", "degrees, at most", errors("rotation_error_deg"), 30),
        charts.cumulative("Rig time", "seconds, at most", [[run.rig_s for run in own] for own in runs.values()]),
        charts.cumulative(
            "Compute for an answer", "seconds, at most", [[run.compute_s for run in own] for own in runs.values()]
        ),
    ]


def _truth(score: Score) -> str:
    if score.inspected:
        name, fault = score.truth and score.truth.object, "good" if score.kind == "good" else score.fault
        return f"{name}, {fault}" if name else fault
    return (score.truth and score.truth.object) or {"stranger": "a stranger", "empty": "a bare table"}.get(
        score.kind, "no object"
    )


def _answer(score: Score) -> str:
    if score.decision is None:
        return "never seen"
    if score.inspected:
        return ": ".join(filter(None, (score.decision.verdict or "no verdict", score.decision.reason)))
    errors = [f"{error:.0f} deg out" for error in (score.yaw_error_deg, score.rotation_error_deg) if error is not None]
    errors += [] if score.position_error_m is None else [f"{score.position_error_m * 1000:.0f} mm out"]
    return ", ".join([f"{score.decision.object or score.decision.outcome} ({score.decision.confidence:.3f})", *errors])
