"""The command line. Each command is one module, imported only when it runs."""

import sys
from collections.abc import Sequence

from nextview.cli.usage import OPTIONS, usage


def main(words: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if words is None else words)
    if set(words) <= {"-h", *OPTIONS} - {"--version"}:
        print(usage())
        return
    try:
        from nextview.cli.parser import app

        app.meta(words)
    except KeyboardInterrupt:
        sys.exit(130)
