from pathlib import Path

from nextview import teaching
from nextview.cli.output import describe_sources, print_json
from nextview.errors import NextviewError
from nextview.library import Library


def library(path: Path, /, *, forget: tuple[str, ...] = (), pose: str | None = None, json: bool = False) -> None:
    """List a library's objects, or forget some.

    Args:
        path: The library's folder.
        forget: An object to remove. May be repeated.
        pose: With --forget, remove only this resting pose.
        json: Print the list as JSON.
    """
    if pose and not forget:
        raise NextviewError("--pose goes with --forget")
    snapshot = teaching.forget(path, *forget, resting_pose=pose) if forget else Library.open(path)
    if json:
        print_json(
            [
                {"name": e.name, "resting_pose": e.resting_pose, "photos": len(e.photos), "surface": bool(e.surface)}
                for e in snapshot.entries
            ]
        )
    elif forget:
        print("\n".join(f"forgot {name}" for name in forget))
    else:
        for entry in snapshot.entries:
            pose = f" ({entry.resting_pose})" if entry.resting_pose else ""
            print(f"{entry.name}{pose}: {describe_sources(entry)}")
