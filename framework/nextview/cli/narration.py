"""What `demo` prints: in colour and wrapped on a terminal, and otherwise as plain lines."""

import sys
import textwrap
from typing import Any

from rich.console import Console

from nextview.cli import display
from nextview.mqtt.messages import Done, RunBelief

_COLOURS = {"identified": "green", "unknown": "magenta", "undecided": "yellow", "empty": ""}
_COLOURS |= {"pass": "green", "fail": "red", "unsure": "yellow"}
_BAR_START = 16


def _say(line: str, style: str = "", indent: int = 2, hanging: int = 4) -> None:
    console, text = Console(), display.plain(line).plain
    width = console.width if console.is_terminal else sys.maxsize
    wrapper = textwrap.TextWrapper(width, " " * indent, " " * hanging, break_on_hyphens=False)
    for part in wrapper.wrap(text):
        console.print(display.plain(part, style), soft_wrap=True)


def scene(number: int, reminder: str) -> None:
    print()
    Console().print(display.plain(f"Scene {number}  ", "bold"), display.plain(reminder, "dim"), soft_wrap=True)


def view(beliefs: list[RunBelief]) -> None:
    """A line for each track, and then each reason once."""
    for belief in beliefs:
        _say(display.belief_line(belief).partition("; ")[0], hanging=_BAR_START)
    for following, why in dict.fromkeys((belief.next, belief.why) for belief in beliefs):
        _say(f"stop: {why}" if following is None else f"next {following:g}: {why}", "dim", _BAR_START, _BAR_START)


def ending(done: Done, truth: list[dict[str, Any]]) -> None:
    styles = [
        f"bold {_COLOURS[decision.verdict or decision.outcome]}" for decision in done.decisions if not done.error
    ] or ["red"]
    for line, style in zip(display.results(done), styles, strict=False):
        _say(line, style)
    names = [
        (each["object"] or "something never taught")
        + (f" at yaw {each['yaw_deg']:.1f} deg" if each["object"] and each.get("yaw_deg") is not None else "")
        + (f"; fault: {each['fault'] or 'none'}" if each["object"] and "fault" in each else "")
        for each in truth
    ]
    _say(f"truth: {', '.join(names) or 'nothing'}")
