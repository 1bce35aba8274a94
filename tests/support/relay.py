"""Stands between a client and the test's server, to lose, hold or replace answers."""

import json
from collections import defaultdict
from collections.abc import Callable
from email.message import Message
from typing import Any

import httpx

from .callers import Caller
from .listener import Listener, Reply
from .server import Server

# Given a function that passes the call on, a fault returns the answer, or None to hang up.
Fault = Callable[[Callable[[], Reply]], Reply | None]


def lose_answer(forward: Callable[[], Reply]) -> None:
    forward()


class Relay(Listener):
    def __init__(self, server: Server) -> None:
        # By operation, as in "requests/create". Each fault is used once, in order.
        self.faults: dict[str, list[Fault]] = defaultdict(list)
        self.seen: dict[str, list[Any]] = defaultdict(list)
        self._upstream = Caller(server)
        super().__init__(self._pass_on)
        self.url = self.origin

    def _pass_on(self, path: str, headers: Message, body: bytes) -> Reply | None:
        operation = path.removeprefix("/api/v1/")
        self.seen[operation].append(json.loads(body))

        def forward() -> Reply:
            url, authorization = self._upstream.server.url + path, {"Authorization": headers["Authorization"]}
            response = self._upstream.http.post(url, content=body, headers=authorization)
            return Reply(response.status_code, response.json())

        try:
            faults = self.faults[operation]
            return faults.pop(0)(forward) if faults else forward()
        except (httpx.TransportError, ConnectionError):
            # The server has gone, so hanging up is the truthful answer.
            return None
