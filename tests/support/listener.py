"""An HTTP server on loopback, which the tests' stand-ins share."""

import json
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .server import eventually


@dataclass
class Reply:
    status: int
    # Bytes are sent as they are, and all else as JSON.
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)


class Held:
    """A reply that is sent only once it is released."""

    def __init__(self, reply: Reply) -> None:
        self.reply, self.asked, self.released = reply, threading.Event(), threading.Event()

    def wait(self) -> None:
        eventually(self.asked.is_set, "the held reply to be asked for")

    def release(self) -> None:
        self.released.set()


class Listener:
    def __init__(
        self, respond: Callable[[str, Message, bytes], Reply | Held | None], tls: ssl.SSLContext | None = None
    ) -> None:
        """`respond` gets a call's path, headers and body, and returns None to hang up."""
        self._held: list[Held] = []
        listener = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                reply = respond(self.path, self.headers, self.rfile.read(int(self.headers.get("Content-Length", 0))))
                if isinstance(reply, Held):
                    reply = listener._hold(reply)
                if reply is None:
                    return
                content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
                with suppress(ConnectionError):
                    self.send_response(reply.status)
                    for name, value in {"Content-Length": str(len(content)), **reply.headers}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(content)

            # A followed redirect can arrive as one.
            do_GET = do_POST

            def log_message(self, *_: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def _hold(self, held: Held) -> Reply:
        self._held.append(held)
        held.asked.set()
        held.released.wait()
        return held.reply

    def close(self) -> None:
        for held in self._held:
            held.release()
        self._server.shutdown()
        self._server.server_close()
