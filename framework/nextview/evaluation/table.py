"""The table of figures, as text, for the page and the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nextview.evaluation.statistics import MEASURES, Measure

_ERRORS = {
    "yaw_error_deg": ("Yaw error, median", 1, "deg"),
    "position_error_m": ("Position error, median", 1000, "mm"),
    "rotation_error_deg": ("Rotation error, median", 1, "deg"),
}
Cell = tuple[str, str]  # a figure, and its interval or other small print


def cell(estimate: Mapping[str, float], unit: str, sign: str = "") -> Cell:
    scale, digits = {"%": (100, 1), "s": (1, 3)}.get(unit, (1, 2))
    value, low, high = (f"{estimate[key] * scale:{sign}.{digits}f}" for key in ("value", "low", "high"))
    return value + (" s" if unit == "s" else unit), f"{low} to {high}"


def figures(report: Mapping[str, Any]) -> Iterator[tuple[str, list[Cell]]]:
    """Each row's title, and a cell for each method."""
    methods = list(report["methods"].values())
    yield "Run at max_error", [(f"{method['max_error']:g}", "") for method in methods]
    for name, measure in _shown(report).items():
        estimates = [method["measures"].get(name) for method in methods]
        if any(estimates):
            count = next(each["count"] for each in estimates if each)
            title = f"{measure.title}, of {count}" if measure.unit == "%" else measure.title
            yield title, [cell(each, measure.unit) if each else ("-", "") for each in estimates]
    for name, (title, scale, unit) in _ERRORS.items():
        errors = [method["errors"].get(name) for method in methods]
        if any(errors):
            yield (
                title,
                [
                    (f"{e['median'] * scale:.1f} {unit}", f"90% under {e['p90'] * scale:.1f}") if e else ("-", "")
                    for e in errors
                ],
            )
    if report["inspection"]:
        for fault in methods[0]["faults"]:
            counts = [method["faults"][fault] for method in methods]
            yield f"Caught: {fault}", [(f"{each.get('fail', 0)} of {sum(each.values())}", "") for each in counts]
    else:
        yield from _of_beliefs(methods)
    yield "Getting ready, once", [(f"{method['prepare_s']:.1f} s", "") for method in methods]


def _of_beliefs(methods: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, list[Cell]]]:
    yield (
        "Calibration error",
        [("-" if (error := m["calibration"]["error"]) is None else f"{error:.3f}", "") for m in methods],
    )
    yield (
        "Sum of the diagonal, of taught objects",
        [(f"{m['confusion']['diagonal_sum']:.2f}", f"of {m['confusion']['objects']}") for m in methods],
    )


def differences(report: Mapping[str, Any]) -> Iterator[tuple[str, list[tuple[Cell, Cell | None, int]]]]:
    """Each row's title, and for each later method its difference, its ratio, and +1 or -1 if surely better or worse."""
    for name, measure in _shown(report).items():
        pairs = [each["measures"].get(name) for each in report["paired"].values()]
        if pairs and all(pairs):
            yield (
                measure.title,
                [
                    (
                        cell(pair["difference"], measure.unit, "+"),
                        cell(pair["ratio"], "x") if "ratio" in pair else None,
                        measure.better * ((pair["difference"]["low"] > 0) - (pair["difference"]["high"] < 0)),
                    )
                    for pair in pairs
                ],
            )


def _shown(report: Mapping[str, Any]) -> dict[str, Measure]:
    """`found` is left out where it only repeats `named`."""
    same = all(each["measures"].get("found") == each["measures"].get("named") for each in report["methods"].values())
    return {name: measure for name, measure in MEASURES.items() if name != "found" or not same}


def unequal_terms(report: Mapping[str, Any]) -> str:
    """A warning, if one is due."""
    if len({method["max_error"] for method in report["methods"].values()}) == 1:
        return ""
    return "The methods ran at different max_errors, which trades views for errors; --max-error sets one for all."


def teaching_line(report: Mapping[str, Any]) -> str:
    objects, teaching = f"{report['objects']} object{'s' * (report['objects'] != 1)}", report["teaching"]
    if teaching is None:
        return f"The library already had its {objects}."
    sources = " and ".join(f"{teaching[kind]} {kind}" for kind in ("photos", "surfaces") if teaching[kind])
    return f"Teaching {objects} from {sources} took {teaching['teach_s']:.1f} s."
