"""Reads the examples out of the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(page, heading):
    """The (language, text) of each fenced block in a page's section."""
    section = (ROOT / "docs" / page).read_text("utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^```(\w+)\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
