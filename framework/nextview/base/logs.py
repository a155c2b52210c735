"""Logs and progress bars, both on standard error."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

options: dict[str, bool] = {}  # as last configured, for child processes


def get_logger() -> Any:
    import structlog

    if options and not structlog.is_configured():
        configure(**options)
    return (
        structlog.get_logger()
        if structlog.is_configured()
        else structlog.wrap_logger(structlog.PrintLogger(sys.stderr))
    )


def configure(*, json: bool = False, verbose: bool = False, lazily: bool = False) -> None:
    """`lazily` waits for `get_logger`, so that a command with nothing to log is spared structlog's slow import."""
    options.update(json=json, verbose=verbose)
    if lazily and "structlog" not in sys.modules:
        return
    import structlog

    renderer: structlog.typing.Processor = (
        structlog.processors.JSONRenderer()
        if json
        else structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(),
            exception_formatter=structlog.dev.plain_traceback,
            repr_native_str=True,  # so that control codes in a request's id stay text
        )
    )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso" if json else "%H:%M:%S", utc=json),
            *([structlog.processors.format_exc_info] if json else []),
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.DEBUG if verbose else logging.INFO),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )


def progress(items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """Iterate, with a bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    return track(items, escape(what), total, console=Console(stderr=True), transient=True)


@contextlib.contextmanager
def progress_bar(what: str) -> Iterator[Callable[[float], None]]:
    """As `progress`, for work that reports the share of it that is done."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(what, total=1)
        yield lambda share: bar.update(task, completed=share)
