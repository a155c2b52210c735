"""Two `nextview teach` commands at once on one library, each killed at a random moment, again and again.

PYTHONPATH=tests python benchmarks/kills.py [KILLS]

They are forked, so that the moments fall within teaching and not within Python's start.
"""

import contextlib
import io
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import nextview
from nextview.cli import main
from support.cans import write_spin

NAMES = "beans", "peas"


def teach(folder, name):
    with contextlib.redirect_stdout(io.StringIO()):
        main(["teach", str(folder / "library"), str(folder / name), "--replace", "--jobs", "1"])


def is_whole(library, entry, folder):
    stored = [(library.folder(entry) / photo.file).read_bytes() for photo in entry.photos]
    return stored == [path.read_bytes() for path in sorted((folder / entry.name).iterdir())]


def kills(folder, count=100):
    rng, counts = random.Random(0), Counter()
    for name in NAMES:
        write_spin(folder / name, name)
        started_s = time.monotonic()
        teach(folder, name)
    teach_s, before = time.monotonic() - started_s, nextview.Library.open(folder / "library")
    while counts["killed"] < count:
        writers = [multiprocessing.get_context("fork").Process(target=teach, args=(folder, name)) for name in NAMES]
        for writer in writers:
            writer.start()
        for writer in writers:
            time.sleep(rng.uniform(0, teach_s) * rng.random())  # more often early, when it writes the library
            writer.kill()
            writer.join()
            counts["killed" if writer.exitcode < 0 else "failed" if writer.exitcode else "finished first"] += 1
        after = nextview.Library.open(folder / "library")
        counts["objects replaced"] += len(set(after.entries) - set(before.entries))
        counts["objects lost or torn"] += len(NAMES) - sum(is_whole(after, entry, folder) for entry in after.entries)
        before = after
    counts["then named"] = sum(nextview.identify(before, folder / name)[0].object == name for name in NAMES)
    print(dict(counts))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kills(Path(scratch), *map(int, sys.argv[1:]))
