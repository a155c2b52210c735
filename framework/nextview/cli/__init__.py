"""The command line. Each command is one module, imported only when it runs, which keeps `--help` quick."""

import importlib.metadata
import os
import sys
from collections.abc import Sequence
from typing import Annotated

from cyclopts import App, Parameter

from nextview.errors import NextviewError

_COMMANDS = {
    "demo": "Run the daemon on a simulated rig.",
    "teach": "Add objects to a library.",
    "identify": "Say what is in recordings.",
    "evaluate": "Score methods on a data set or on simulated episodes.",
    "run": "Run the daemon on a rig.",
    "monitor": "Watch every rig on a broker.",
    "library": "List or forget a library's objects.",
    "init": "Write a commented config.",
    "doctor": "Check a rig's devices, broker and library.",
    "calibrate": "Measure a rig.",
    "plugins": "List the installed plugins and methods.",
    "new-plugin": "Write a working plugin package.",
}

app = App(
    name="nextview",
    help="Says what an object is and how it is turned, by choosing where to look next until it is sure.",
    version=lambda: importlib.metadata.version("nextview"),
    default_parameter=Parameter(negative=(), allow_leading_hyphen=False),
    help_format="plaintext",
    result_action="return_value",
)
for _order, (_name, _summary) in enumerate(_COMMANDS.items()):
    _module = _name.replace("-", "_")
    app.command(f"nextview.cli.{_module}:{_module}", name=_name, help=_summary, sort_key=_order)


@app.meta.default
def _launch(
    *words: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    log_json: Annotated[bool, Parameter(help="Write logs as JSON lines.")] = False,
    verbose: Annotated[bool, Parameter(help="Log more, and show an error's traceback.")] = False,
) -> None:
    from nextview import logs

    logs.configure(json=log_json, verbose=verbose)
    try:
        app(words, exit_on_error=False, print_error=False)
    except Exception as error:
        if verbose:
            raise
        if isinstance(error, BrokenPipeError):  # as in `nextview ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return
        from cyclopts import CycloptsError

        expected = isinstance(error, NextviewError | CycloptsError | OSError)
        cause = str(error) if expected else f"unexpected {error!r}; --verbose shows where"
        sys.exit("nextview: " + " ".join(cause.splitlines()))


def main(words: Sequence[str] | None = None) -> None:
    try:
        app.meta(words)
    except KeyboardInterrupt:
        sys.exit(130)
