"""What several commands print."""

import json

import attrs

from nextview.core.messages import Decision
from nextview.library.store import Entry


def print_json(value: object) -> None:
    """One JSON value on one line."""
    print(json.dumps(value, default=attrs.asdict, allow_nan=False), flush=True)


def describe_name(name: str, resting_pose: str | None) -> str:
    return f"{name} ({resting_pose})" if resting_pose else name


def describe_sources(entry: Entry) -> str:
    return " and ".join([f"{len(entry.photos)} photos"] * bool(entry.photos) + ["a surface"] * bool(entry.surface))


def describe(decision: Decision, why: str | None = None) -> str:
    """A decision in one line, for people. `why` is the reason that its track ended, which an undecided one gives."""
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
    facts.append(f"{len(decision.views)} view{'s' * (len(decision.views) != 1)}")
    if why and decision.outcome == "undecided":
        facts.append(why)
    return f"{decision.source}: {answer}; " + "; ".join(facts)
