"""Decisions as CSV, safe to open in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterable

import attrs

from nextview.core.messages import Guess
from nextview.mqtt.messages import RunDecision

_FIRST = ("time", "source", "outcome", "object", "confidence", "yaw_deg", "verdict")
_OWN = (*_FIRST, *(name for name in attrs.fields_dict(RunDecision) if name not in (*_FIRST, "guess")))
COLUMNS = (*_OWN, *(f"guess_{name}" for name in attrs.fields_dict(Guess)))
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # some locales take the full-width forms too
# The only words that a number, a date or a time may hold, for a spreadsheet.
_MONTHS = "january february march april may june july august september october november december"
_NUMBER_WORDS = {"e", "t", "a", "p", "am", "pm", "sept", *(month[:n] for month in _MONTHS.split() for n in (3, None))}


def _would_change(text: str) -> bool:
    """Whether a spreadsheet would take it for a formula or a value. Quotes do not stop that."""
    text = text.strip().lower()
    numeric = any(map(str.isdigit, text)) and _NUMBER_WORDS.issuperset(re.findall(r"[^\W\d]+", text))
    return numeric or text in ("true", "false") or text.startswith((*_FORMULA_STARTS, "#", "'"))


def _cell(value: object) -> object:
    if isinstance(value, tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=attrs.asdict)
    if isinstance(value, str) and _would_change(value):
        return f"'{value}"
    return value


def _values(decision: RunDecision) -> list[object]:
    guessed = [getattr(decision.guess, name, None) for name in attrs.fields_dict(Guess)]
    return [getattr(decision, name) for name in _OWN] + guessed


def as_csv(decisions: Iterable[RunDecision]) -> bytes:
    """With the byte order mark by which Excel knows UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # quoted, so that no `;` or tab in a name starts a cell
    writer.writerow(COLUMNS)
    writer.writerows(map(_cell, _values(decision)) for decision in decisions)
    return text.getvalue().encode("utf-8-sig", "replace")
