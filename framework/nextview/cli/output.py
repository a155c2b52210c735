"""What several commands print."""

import json
from collections.abc import Sized

import attrs

from nextview.core.messages import Decision, Finding
from nextview.library.store import Entry


def print_json(value: object) -> None:
    """One JSON value on one line."""
    print(json.dumps(value, default=attrs.asdict, allow_nan=False), flush=True)


def describe_name(name: str, resting_pose: str | None) -> str:
    return f"{name} ({resting_pose})" if resting_pose else name


def describe_entry(entry: Entry) -> str:
    sources = " and ".join([_counted(entry.photos, "photo")] * bool(entry.photos) + ["a surface"] * bool(entry.surface))
    sample = f", sample {entry.sample + 1}" * bool(entry.sample)
    marks = f"; {_counted(entry.marks, 'mark')}" * bool(entry.marks)
    return f"{describe_name(entry.name, entry.resting_pose)}{sample}: {sources}{marks}"


def _counted(things: Sized, noun: str) -> str:
    return f"{len(things)} {noun}{'s' * (len(things) != 1)}"


def describe_finding(finding: Finding) -> str:
    return f"{finding.kind} in view {finding.view:g} at {','.join(f'{edge:.2f}' for edge in finding.box)}"


def _describe_inspection(decision: Decision) -> str:
    facts = [describe_name(decision.object or decision.outcome, decision.resting_pose)]
    if decision.inspected and not decision.object:
        facts = [f"compared with {decision.inspected}"]
    if decision.verdict == "fail":
        facts += map(describe_finding, decision.findings)
    if decision.reason and (decision.verdict == "unsure" or not decision.findings):
        facts.append(decision.reason)
    facts.append(f"{decision.seen or 0:.0%} seen in {_counted(decision.views, 'view')}")
    if decision.smallest_fault_px and decision.verdict == "pass":
        facts.append(f"marks from {decision.smallest_fault_px:g} px would show")
    return f"{decision.source}: {decision.verdict}; " + "; ".join(facts)


def describe(decision: Decision, why: str | None = None) -> str:
    """A decision in one line, for people. `why` is the reason that its track ended, which an undecided one gives."""
    if decision.verdict:
        return _describe_inspection(decision)
    answer = describe_name(decision.object or decision.outcome, decision.resting_pose)
    facts = [f"confidence {decision.confidence:.3f}"]
    if decision.outcome == "undecided":
        leads = decision.confidence > max(decision.candidates.values(), default=0)  # `unknown` or `empty` does
        chances = [("nothing taught", decision.confidence)] * leads + list(decision.candidates.items())
        facts = [", ".join(f"{name} {p:.2f}" for name, p in chances)]
        if guess := decision.guess:
            facts.append(
                f"guess {guess.object}" + ("" if guess.yaw_deg is None else f" at yaw {guess.yaw_deg:.1f} deg")
            )
    if decision.yaw_deg is not None:
        facts.append(f"yaw {decision.yaw_deg:.1f} deg")
    elif decision.object and decision.position_m and not decision.pose:
        facts.append("pose not sure")
    elif decision.object and decision.symmetry != 0 and not decision.pose:
        facts.append("yaw not sure")
    if decision.symmetry not in (None, 1):
        facts.append(f"looks the same {decision.symmetry} times a turn" if decision.symmetry else "round")
    if decision.position_m:
        facts.append("at " + " ".join(f"{metres:.3f}" for metres in decision.position_m) + " m")
    if decision.object and decision.seen is not None:
        facts.append(f"{decision.seen:.0%} seen")
    facts.append(_counted(decision.views, "view"))
    if why and decision.outcome == "undecided":
        facts.append(why)
    return f"{decision.source}: {answer}; " + "; ".join(facts)
