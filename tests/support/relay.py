"""Stands between a client and the test's server, to lose, hold or replace answers."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import httpx

from .callers import Caller
from .server import Server


@dataclass
class Reply:
    status: int
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)


# Given a function that passes the call on, a fault returns the answer, or None to hang up.
Fault = Callable[[Callable[[], Reply]], Reply | None]


def lose_answer(forward: Callable[[], Reply]) -> None:
    forward()


class Relay:
    def __init__(self, server: Server) -> None:
        # By operation, as in "requests/create". Each fault is used once, in order.
        self.faults: dict[str, list[Fault]] = defaultdict(list)
        self.seen: dict[str, list[Any]] = defaultdict(list)
        upstream = Caller(server).http
        relay = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                operation = self.path.removeprefix("/api/v1/")
                relay.seen[operation].append(json.loads(body))

                def forward() -> Reply:
                    headers = {"Authorization": self.headers["Authorization"]}
                    response = upstream.post(server.url + self.path, content=body, headers=headers)
                    return Reply(response.status_code, response.json())

                # If either side has gone, hanging up is the truthful answer.
                with suppress(httpx.TransportError, ConnectionError):
                    faults = relay.faults[operation]
                    if reply := faults.pop(0)(forward) if faults else forward():
                        self.answer(reply)

            def answer(self, reply: Reply) -> None:
                content = json.dumps(reply.body).encode()
                self.send_response(reply.status)
                for name, value in {"Content-Length": str(len(content)), **reply.headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_: Any) -> None:
                pass

        self._listener = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._listener.server_port}"
        threading.Thread(target=self._listener.serve_forever, args=[0.02], daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown()
        self._listener.server_close()
