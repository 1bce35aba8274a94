"""A kept-alive connection that is cheap enough for load, and can send a call without awaiting its answer."""

import http.client
import json
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from support.callers import Caller, Json

BROKEN = (OSError, http.client.HTTPException)


class Answer(NamedTuple):
    status: int
    body: Json
    headers: http.client.HTTPMessage

    @property
    def ok(self) -> Json:
        assert self.status == 200, self.body
        return self.body


def identity(caller: Caller) -> dict[str, str]:
    if token := caller.http.headers.get("Authorization"):
        return {"Authorization": token}
    return {"Cookie": "; ".join(f"{name}={value}" for name, value in caller.http.cookies.items())}


class Wire:
    def __init__(self, url: str, caller: Caller | None = None, tls: ssl.SSLContext | None = None, **options: Any):
        address = url.partition("://")[2]
        self.headers = identity(caller) if caller else {}
        if tls:
            self.connection = http.client.HTTPSConnection(address, timeout=90, context=tls, **options)
        else:
            self.connection = http.client.HTTPConnection(address, timeout=90, **options)

    def send(self, operation: str, body: Json | bytes) -> None:
        raw = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.connection.request("POST", f"/api/v1/{operation}", raw, self.headers)

    def receive(self) -> Answer:
        response = self.connection.getresponse()
        return Answer(response.status, json.loads(response.read()), response.headers)

    def post(self, operation: str, /, **body: Any) -> Answer:
        self.send(operation, body)
        return self.receive()

    @contextmanager
    def beats(self) -> Iterator[Iterator[Json]]:
        """The console's event stream."""
        self.connection.request("GET", "/api/console/events", headers=self.headers)
        with self.connection.getresponse() as response:
            assert response.status == 200
            yield (json.loads(line[5:]) for line in response if line.startswith(b"data:"))
        self.close()

    def close(self) -> None:
        self.connection.close()


def once(caller: Caller, operation: str, /, **body: Any) -> Answer:
    """For a call that may be refused."""
    wire = Wire(caller.server.url, caller)
    try:
        return wire.post(operation, **body)
    finally:
        wire.close()
