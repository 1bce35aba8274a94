"""Telling Twokey how a call went."""

import json
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from ._edit import Edit
from ._exact import exact
from ._retry import Failure, post
from ._settings import Settings
from ._transport import Flow

Status = Literal["executed", "failed"]

LARGEST_OUTPUT = 4_000_000

log = logging.getLogger("twokey")


@dataclass(frozen=True)
class Permit:
    """A spent approval: run the call now, once, and report. With an `edit`, run it with those arguments."""

    request_id: str
    url: str
    settings: Settings = field(repr=False)
    edit: Edit | None = None


def report(permit: Permit, status: Status, output: object) -> Flow[None]:
    """Never fails: the call has run, and an error would invite the model to run it again."""
    until = time.monotonic() + permit.settings.retry_seconds
    for form in _forms(output):
        try:
            yield from post("complete", {"id": permit.request_id, "status": status, "output": form}, until)
            return
        except Failure as failure:
            if form is None or not failure.blames_body:
                log.warning("Could not report the outcome of %s: %s", permit.url, failure)
                return


def _forms(output: object) -> Iterator[object]:
    """The output as JSON, as text, and not at all: each for a server whose limits refuse the one before."""
    try:
        value = exact(output, "output")
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    except Exception:
        text = _text(output)
    else:
        if not isinstance(value, str) and _size(value) <= LARGEST_OUTPUT:
            yield value
    yield _shortened(text)
    yield None


def _text(output: object) -> str:
    try:
        return f"{type(output).__name__}: {output}" if isinstance(output, BaseException) else str(output)
    except Exception:
        return f"<{type(output).__name__}>"


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _shortened(text: str) -> str:
    # Escapes and UTF-8 make a character up to six bytes long.
    while (size := _size(text)) > LARGEST_OUTPUT:
        text = text[: len(text) * LARGEST_OUTPUT // size - 16]
    return text
