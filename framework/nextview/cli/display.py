"""Rigs and beliefs, drawn for a terminal. What comes from a broker is only ever shown as plain text."""

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from nextview.cli.output import describe
from nextview.mqtt import Fleet, KnownRig
from nextview.mqtt.messages import Done, RunBelief

_BAR = 20
_LEADERS = 3
_PANEL_ROWS = 14
_COLOURS = {"idle": "green", "busy": "yellow", "fault": "red", "offline": "bright_black"}


def plain(text: str, style: str = "") -> Text:
    return Text("".join(letter if letter.isprintable() else "?" for letter in text), style)


def _leaders(belief: RunBelief) -> list[tuple[str, float]]:
    chances = [*belief.objects.items(), ("(unknown)", belief.unknown), ("(empty)", belief.empty)]
    return sorted(chances, key=lambda chance: -chance[1])[:_LEADERS]


def _bar(chance: float) -> str:
    return ("#" * round(_BAR * chance if 0 <= chance <= 1 else 0)).ljust(_BAR, ".")


def _outlook(belief: RunBelief) -> str:
    yaws = sorted(zip(belief.yaw_probability, belief.yaw_deg, strict=False))
    pose = f"yaw near {yaws[-1][1]:g}; " if yaws else ""
    return pose + ("stop" if belief.next is None else f"next {belief.next:g}") + f": {belief.why}"


def belief_line(belief: RunBelief) -> str:
    """One view's belief in one line."""
    leaders = _leaders(belief)
    chances = ", ".join(f"{name} {chance:.3f}" for name, chance in leaders if chance >= 0.0005)
    at = "".join(f" at {view:<3g}" for view in belief.views[-1:])
    track = f" track {belief.track}" if belief.position_m else ""
    return f"view {len(belief.views)}{at}{track} {_bar(leaders[0][1])} {chances}; {_outlook(belief)}"


def results(done: Done) -> list[str]:
    if done.error:
        return [f"{done.job} failed: {done.error}"]
    return [describe(decision) for decision in done.decisions] or [f"{done.job} done", *done.notes]


def _answers(rig: KnownRig, done: Done) -> list[str]:
    return [line.removeprefix(f"{rig.name}: ") for line in results(done)]


def condition(rig: KnownRig) -> str:
    return rig.state.state if rig.online and rig.state else "idle" if rig.online else "offline"


def _panel(rig: KnownRig) -> Panel:
    rows = [plain("  ".join(f"{name} {'ok' if each.ok else 'FAULT'}" for name, each in rig.devices.items()), "dim")]
    if rig.state and rig.state.fault:
        rows.append(plain(rig.state.fault, "red"))
    if rig.state and rig.state.prompt:
        rows.append(plain(rig.state.prompt.text, "bold yellow"))
    if rig.state and rig.state.hint:
        rows.append(plain(rig.state.hint, "bold yellow"))
    for belief in rig.tracks:
        views = " ".join(f"{view:g}" for view in belief.views)
        rows.append(plain(f"track {belief.track} ({belief.state}); views {views}; {_outlook(belief)}"))
        rows += [plain(f"  {_bar(chance)} {chance:.3f} {name}", "cyan") for name, chance in _leaders(belief)]
    for done in rig.runs[:-4:-1]:
        style = "red" if done.error else "bold" if done is rig.runs[-1] else ""
        rows += [plain(f"{done.time[11:19]} UTC  {line}", style) for line in _answers(rig, done)]
    title = f"{rig.name}: {condition(rig)}" + (", moving" if rig.online and rig.state and rig.state.moving else "")
    info = rig.info
    facts = plain(", ".join((info.method, *info.extractors, f"{len(info.objects)} objects"))) if info else None
    return Panel(Group(*rows), title=plain(title), subtitle=facts, border_style=_COLOURS[condition(rig)])


def fleet_view(fleet: Fleet, height: int) -> RenderableType:
    """A panel for each rig, or a line for each where those would not fit."""
    rigs = [fleet.rigs[name] for name in sorted(fleet.rigs)]
    if len(rigs) <= max(1, height // _PANEL_ROWS):
        return Group(*map(_panel, rigs)) if rigs else Text("No rig has spoken yet.")
    table = Table("rig", "state", "belief", "last result", box=None)
    for column in table.columns:
        column.no_wrap = True
    for rig in rigs:
        leader = "".join(f"{_bar(p)} {name}" for belief in rig.tracks[-1:] for name, p in _leaders(belief)[:1])
        last = (rig.state and rig.state.fault) or (_answers(rig, rig.runs[-1])[0] if rig.runs else "")
        table.add_row(plain(rig.name), plain(condition(rig), _COLOURS[condition(rig)]), plain(leader), plain(last))
    return table
