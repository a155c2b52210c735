"""Works out where the page's SVG marks go."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 346, 10, 200  # of the plot, in a picture 360 by 240
_MAX_ROWS = 40


@attrs.frozen
class Chart:
    """Lines of shares, from 0 to 1, against a quantity."""

    title: str
    x_label: str
    ticks: list[tuple[float, str]]
    lines: list[list[tuple[float, float]]]  # one for each method
    dots: list[list[float]] | None = None  # the radius at each point
    diagonal: bool = False

    @classmethod
    def of(cls, title: str, x_label: str, series: Sequence[Any], most: float, **more: Any) -> "Chart":
        """Each of `series` is (N, 2). Points beyond `most` are left off."""
        step = next(step for power in range(-4, 9) for n in (1, 2, 5) if most <= 6 * (step := n * 10.0**power))
        step = max(step, 1) if x_label == "views" else step
        count = max(math.ceil(most / step - 1e-9), 1)
        across = (_RIGHT - _LEFT) / (count * step)
        ticks = [(round(_LEFT + across * step * index, 1), f"{step * index:g}") for index in range(count + 1)]
        lines = [
            [
                (round(_LEFT + across * x, 1), round(_BOTTOM - (_BOTTOM - _TOP) * y, 1))
                for x, y in points
                if x <= count * step
            ]
            for points in series
        ]
        return cls(title, x_label, ticks, lines, **more)


def by_views(title: str, curves: Sequence[list[float]]) -> Chart:
    """A method that has stopped keeps its last value."""
    most = max(map(len, curves))
    series = [list(enumerate([*curve, *curve[-1:] * (most - len(curve))], 1)) for curve in curves]
    return Chart.of(title, "views", series, most, dots=[[2.5] * len(points) for points in series])


def reliability(calibrations: Sequence[Mapping[str, Any]]) -> Chart:
    bins = [each["bins"] for each in calibrations]
    series = [[(each["confidence"], each["accuracy"]) for each in own] for own in bins]
    dots = [[round(2 + 6 * (each["count"] / sum(b["count"] for b in own)) ** 0.5, 1) for each in own] for own in bins]
    return Chart.of("Calibration: share right", "stated confidence", series, 1, dots=dots, diagonal=True)


def cumulative(title: str, x_label: str, samples: Sequence[Sequence[float]], most: float = math.inf) -> Chart:
    """The share of each sample that is at or under each value."""
    most = min(most, max(max(sample, default=0) for sample in samples))
    along = np.linspace(0, most, 120)
    series: list[Any] = [
        np.column_stack([along, np.searchsorted(np.sort(s), along, "right") / len(s)]).tolist() if s else []
        for s in samples
    ]
    return Chart.of(title, x_label, series, most)


def matrix(confusion: Mapping[str, Any]) -> dict[str, Any]:
    """The rows and columns to draw. Of a large matrix, those are the rows with the least on the diagonal."""
    rows = confusion["rows"]
    worst = set(sorted(rows, key=lambda truth: rows[truth]["belief"].get(truth, 0))[:_MAX_ROWS])
    shown = [truth for truth in rows if truth in worst]
    weights = sorted(
        ((p, answer) for truth in shown for answer, p in rows[truth]["belief"].items() if p >= 0.05), reverse=True
    )
    columns = list(dict.fromkeys(shown + [answer for _, answer in weights]))[: _MAX_ROWS + 10]
    cells = [
        (row, column, p)
        for row, truth in enumerate(shown)
        for column, answer in enumerate(columns)
        if (p := rows[truth]["belief"].get(answer, 0)) >= 0.005
    ]
    margin = 12 + 6.3 * min(max(map(len, columns), default=0), 26)
    left_out = [
        0 if truth.startswith(" ") else rows[truth]["belief"].get(truth, 0) for truth in rows if truth not in worst
    ]
    return {"rows": shown, "columns": columns, "cells": cells, "margin": margin, "left_out": left_out}
