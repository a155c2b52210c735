import sys
from pathlib import Path

from nextview.base.errors import NextviewError
from nextview.cli.output import describe_name, describe_sources, print_json
from nextview.library import rebuilding
from nextview.library.store import Library
from nextview.pipeline import teaching


def library(
    path: Path, /, *, forget: tuple[str, ...] = (), pose: str | None = None, rebuild: bool = False, json: bool = False
) -> None:
    """List a library's objects, or forget some.

    Args:
        path: The library's folder.
        forget: An object to remove. May be repeated.
        pose: With --forget, remove only this resting pose.
        rebuild: Make library.json again from the stored objects, after it was damaged, lost or put back.
        json: Print the list as JSON.
    """
    if pose and not forget:
        raise NextviewError("--pose goes with --forget")
    notes = rebuilding.rebuild(path) if rebuild else []
    snapshot = teaching.forget(path, *forget, resting_pose=pose) if forget else Library.open(path)
    for note in filter(None, (*notes, rebuilding.unlisted(snapshot))):
        print(f"note: {note}", file=sys.stderr)
    if json:
        print_json(
            [
                {"name": e.name, "resting_pose": e.resting_pose, "photos": len(e.photos), "surface": bool(e.surface)}
                for e in snapshot.entries
            ]
        )
    elif forget:
        print("\n".join(f"forgot {describe_name(name, pose)}" for name in forget))
    else:
        for entry in snapshot.entries:
            print(f"{describe_name(entry.name, entry.resting_pose)}: {describe_sources(entry)}")
