"""The perception process. It answers calls from its parent, at the address that is its argument."""

import ctypes
import gc
import os
import queue
import signal
import sys
import threading
from collections.abc import Sequence
from multiprocessing.connection import Client, Connection
from typing import Any

from nextview.base import logs
from nextview.base.arrays import Bools
from nextview.base.errors import DeviceError, NextviewError, cause_of
from nextview.base.parallel import workers
from nextview.core.contracts import Advice
from nextview.core.messages import Request
from nextview.core.views import Frame, Setup, Viewpoint
from nextview.library.damage import Damage
from nextview.library.sources import Source
from nextview.library.store import Entry, Library
from nextview.pipeline import teaching
from nextview.pipeline.recogniser import AnySearch, Recogniser
from nextview.pipeline.search import Step
from nextview.plugin.method import MethodChoice

_PR_SET_PDEATHSIG = 1


class Perceiver:
    _recogniser: Recogniser
    _search: AnySearch

    def load(self, library: Library, choice: MethodChoice, has_depth: bool) -> tuple[tuple[str, ...], str | None]:
        """Returns the names of the method's extractors, and what is unreadable."""
        # The old one is kept meanwhile, so that a method can take over what it has already loaded.
        vars(self).pop("_search", None)
        self._recogniser = Recogniser(library, choice, has_depth=has_depth)
        gc.unfreeze()
        gc.collect()
        gc.freeze()  # so that `end_run` need not walk the modules and the library
        return self._recogniser.extractors, str(damage) if (damage := self._recogniser.damage) else None

    def end_run(self) -> None:
        """A run's state has cycles, which hold its frames. Python counts objects, not bytes, so it is in no hurry."""
        if vars(self).pop("_search", None):
            gc.collect()

    def outdated(self, after_failure: bool) -> bool:
        """Whether stored files have been mended since `load`, or, to explain a failure, spoilt."""
        damage = self._recogniser.damage
        return damage.touched or (after_failure and Damage.of(damage.library).entries != damage.entries)

    def begin(self, setup: Setup, request: Request) -> Step:
        self.end_run()  # of one that was cut short
        self._search = self._recogniser.search(setup, request)
        return self._search.begin()

    def observe(self, frame: Frame, viewpoint: Viewpoint, last: bool) -> Step:
        return self._search.observe(frame, viewpoint, last)

    def refuse(self, viewpoint: Viewpoint, last: bool) -> Step:
        return self._search.refuse(viewpoint, last)

    def advise(self, entries: Sequence[Entry]) -> list[Advice]:
        return self._recogniser.advise(entries)

    def mask(self, entry: Entry) -> tuple[float, Bools] | None:
        """That of the entry's first photo which has one, with its angle."""
        variants = self._recogniser.variants if hasattr(self, "_recogniser") else ()
        masks = next(filter(None, (variant.masks(entry) for variant in variants)), None)
        return (min(masks), masks[min(masks)]) if masks else None

    def teach(self, library: Library, source: Source, options: dict[str, Any]) -> tuple[Advice, ...]:
        return teaching.teach(library.path, source, **options).advice


def _listen(parent: Connection, calls: queue.SimpleQueue[Any]) -> None:
    """In a thread, so that the parent's end is noticed in the middle of a call."""
    try:
        while True:
            calls.put(parent.recv())
    finally:
        os._exit(0)


def main() -> None:
    if sys.platform == "linux":  # also ends a plugin that is stuck while it holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    try:
        parent = Client(sys.argv[1])
        print("connected", flush=True)
    except OSError:  # the parent has ended already
        os._exit(0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # the parent reads to the end; a plugin's prints go to its log
    calls, perceiver = queue.SimpleQueue[Any](), Perceiver()
    threading.Thread(target=_listen, args=(parent, calls), daemon=True).start()
    logs.configure(**calls.get(), lazily=True)
    for name, arguments in iter(calls.get, None):
        try:
            with workers(jobs=1):  # children of its own could outlive it
                reply = getattr(perceiver, name)(*arguments)
        except NextviewError as error:  # as a plain class, which the parent is sure to be able to unpickle
            reply = (DeviceError if isinstance(error, DeviceError) else NextviewError)(str(error))
        except Exception as error:
            logs.get_logger().exception("perception failed")
            reply = NextviewError(f"perception failed: {cause_of(error)}")
        parent.send(reply)
        if isinstance(reply, Step) and reply.move is None:
            perceiver.end_run()


if __name__ == "__main__":
    main()
