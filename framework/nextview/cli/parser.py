"""Runs the command that the words name, and turns its failure into one line."""

import importlib.metadata
import io
import os
import sys
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

from nextview.base import logs
from nextview.base.errors import NextviewError, cause_of
from nextview.cli.usage import COMMANDS, OPTIONS, SUMMARY

app = App(
    name="nextview",
    help=SUMMARY,
    version=lambda: importlib.metadata.version("nextview"),
    default_parameter=Parameter(negative=(), allow_leading_hyphen=False),
    help_format="plaintext",
    result_action="return_value",
)
for _order, _name in enumerate(COMMANDS):
    _module = _name.replace("-", "_")
    app.command(f"nextview.cli.{_module}:{_module}", name=_name, sort_key=_order)


@app.meta.default
def _launch(
    *words: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    log_json: Annotated[bool, Parameter(help=OPTIONS["--log-json"])] = False,
    verbose: Annotated[bool, Parameter(help=OPTIONS["--verbose"])] = False,
) -> None:
    logs.configure(json=log_json, verbose=verbose, lazily=True)
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe's encoding lacks most letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(words, exit_on_error=False, print_error=False)
    except Exception as error:
        if verbose:
            raise
        if isinstance(error, BrokenPipeError):  # as in `nextview ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return
        sys.exit("\n".join(map(_line, error.exceptions if isinstance(error, ExceptionGroup) else [error])))


def _line(error: Exception) -> str:
    expected = isinstance(error, NextviewError | CycloptsError | OSError)
    cause = str(error) if expected else f"{cause_of(error, 'unexpected ')}; --verbose shows where"
    return "nextview: " + " ".join(cause.splitlines())
