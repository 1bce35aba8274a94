"""One operation of the API, repeated until it is answered or the time is up."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from ._transport import Flow, Post


@dataclass(frozen=True)
class Answer:
    fields: dict[str, Any]
    # By the server's clock, which sets the deadlines and may differ from ours.
    at: datetime


class Failure(Exception):
    def __init__(self, cause: str, status: int | None = None, field: str = "") -> None:
        super().__init__(cause)
        self.status = status
        self.field = field

    @property
    def blames_body(self) -> bool:
        return self.status in (400, 413)

    @property
    def is_outage(self) -> bool:
        return self.status is None or self.status >= 500


def post(
    verb: str, body: dict[str, Any], until: float, seconds: float = 10, harmless: Callable[[bool], None] | None = None
) -> Flow[Answer]:
    """`until` is on the monotonic clock. `harmless` hears of each try whether it certainly changed nothing."""
    back_off = 0.1
    while True:
        reply = yield Post(verb, body, seconds)
        pause = back_off * random.uniform(0.5, 1)
        if isinstance(reply, httpx.Response):
            if harmless:
                harmless(reply.is_client_error)
            if reply.status_code == 200:
                return _answer(reply)
            failure = _refusal(reply)
            if reply.status_code != 429 and not reply.is_server_error:
                raise failure
            pause = max(pause, _retry_after(reply))
        else:
            if harmless:
                harmless(isinstance(reply, httpx.ConnectError | httpx.ConnectTimeout))
            failure = Failure(f"it is unreachable: {type(reply).__name__}")
        if time.monotonic() + pause > until:
            raise failure
        yield pause
        back_off = min(back_off * 2, 2)


def _answer(response: httpx.Response) -> Answer:
    try:
        fields = response.json()
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise Failure("the server at its URL does not answer like Twokey")
    return Answer(fields, _sent_at(response))


def _refusal(response: httpx.Response) -> Failure:
    status = response.status_code
    try:
        error = response.json()["error"]
        return Failure(f"status {status}: {error['message']}", status, str(error.get("field", "")))
    except (ValueError, LookupError, TypeError):
        return Failure(f"status {status}", status)


def _date(header: str) -> datetime | None:
    try:
        date = parsedate_to_datetime(header)
    except ValueError:
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)


def _sent_at(response: httpx.Response) -> datetime:
    return _date(response.headers.get("Date", "")) or datetime.now(UTC)


def _retry_after(response: httpx.Response) -> float:
    header = response.headers.get("Retry-After", "")
    if header.isdecimal():
        return float(header)
    date = _date(header)
    return (date - _sent_at(response)).total_seconds() if date else 0
