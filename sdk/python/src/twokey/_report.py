"""Telling Twokey how a call went."""

import json
import logging
import math
import time
from dataclasses import dataclass, field
from typing import Any, Literal

from ._comment import Comment
from ._edit import Edit
from ._exact import DEEPEST
from ._output import Serialized, digest_of, plain, text_of, unescaped
from ._retry import Failure, post
from ._scan import scan
from ._settings import Settings
from ._transport import Flow

Status = Literal["executed", "failed"]

LARGEST_OUTPUT = 4_000_000
# An output that is larger may itself be why a report got no answer.
SMALL_OUTPUT = 100_000

log = logging.getLogger("twokey")


@dataclass(frozen=True)
class Permit:
    """A spent approval: run the call now, once, and report. With an `edit`, run it with those arguments."""

    request_id: str
    url: str
    settings: Settings = field(repr=False)
    edit: Edit | None = None
    comments: tuple[Comment, ...] = ()

    @property
    def note(self) -> str | None:
        """For the model: a line on the edit, and one for each comment."""
        return "\n".join(each.note for each in (self.edit, *self.comments) if each) or None


def report(permit: Permit, status: Status, output: object) -> Flow[None]:
    """Never fails: the call has run, and an error would invite the model to run it again."""
    try:
        yield from _Report(permit, status).send(output)
    except Failure as failure:
        log.warning("Could not report the outcome of %s: %s", permit.url, failure)


class _Report:
    def __init__(self, permit: Permit, status: Status) -> None:
        self._permit = permit
        self._body: dict[str, Any] = {"id": permit.request_id, "status": status}
        self._signals: list[str] = []

    def send(self, output: object) -> Flow[None]:
        """With the output, else with its digest and signals, else with the status alone."""
        value = plain(output)
        if isinstance(output, Serialized) and (bare := unescaped(value)) != value:
            yield from self._scan(bare)
        size = _size(value)
        if size <= LARGEST_OUTPUT:
            try:
                return (yield from self._complete(output=value, output_signals=self._signals))
            except Failure as failure:
                if not (failure.blames_body or (failure.is_outage and size > SMALL_OUTPUT)):
                    raise
        yield from self._scan(text_of(value))
        try:
            yield from self._complete(output_digest=digest_of(value), output_signals=self._signals)
        except Failure as failure:
            if not failure.blames_body:
                raise
            log.warning("Reporting the outcome of %s without its output: %s", self._permit.url, failure)
            yield from self._complete()

    def _scan(self, text: str) -> Flow[None]:
        try:
            yield from scan(text, self._signals, self._permit.settings.retry_seconds)
        except Failure as failure:
            log.warning("Could not check all of the output of %s for injection: %s", self._permit.url, failure)

    def _complete(self, **fields: object) -> Flow[None]:
        if not fields.get("output_signals"):
            fields.pop("output_signals", None)
        try:
            yield from post("complete", self._body | fields, time.monotonic() + self._permit.settings.retry_seconds)
        except Failure as failure:
            if (failure.status, failure.field) != (400, "evidence_refs") or "evidence_refs" in self._body:
                raise
            # The agent must cite its evidence, and that of an outcome is the tool's own output.
            self._body["evidence_refs"] = [
                {
                    "source_type": "tool_output",
                    "source_uid": self._permit.request_id,
                    "version": 1,
                    "point_key": "output",
                }
            ]
            yield from self._complete(**fields)


def _size(value: object) -> float:
    """Infinite for a value that is nested deeper than any server allows."""
    level = [value]
    for _ in range(DEEPEST):
        lists = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        level = [inner for items in lists for inner in items]
    return math.inf if level else len(json.dumps(value, ensure_ascii=False).encode())
