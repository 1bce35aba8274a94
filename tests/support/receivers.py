"""Where notifications go, on loopback: a webhook, a mail server, and stand-ins for Slack and ntfy."""

import asyncio
import base64
import email
import email.policy
import json
import re
import secrets
import ssl
import threading
import time
from dataclasses import dataclass
from email.message import EmailMessage, Message
from typing import Any

from aiosmtpd.smtp import SMTP, AuthResult
from standardwebhooks import Webhook as Verifier

from .callers import Json
from .listener import Held, Listener, Reply
from .server import eventually


@dataclass
class Post:
    path: str
    headers: Message
    raw: bytes
    at: float

    @property
    def body(self) -> Json:
        return json.loads(self.raw)

    @property
    def text(self) -> str:
        return f"{self.headers}{json.dumps(self.body, ensure_ascii=False)}"


@dataclass
class Mail:
    sender: str
    recipients: list[str]
    message: EmailMessage
    is_encrypted: bool

    @property
    def text(self) -> str:
        return f"{self.message['Subject']}\n{self.message.get_body().get_content()}"


class Receiver:
    def __init__(self) -> None:
        self.received: list[Any] = []
        # What a real server would have refused. Checked when the test ends.
        self.complaints: list[Exception] = []
        self.secret = secrets.token_hex(12)

    def wait(self, count: int = 1) -> list[Any]:
        eventually(lambda: self.complaints or len(self.received) >= count, f"{count} messages")
        assert not self.complaints
        return list(self.received)


class Http(Receiver):
    def __init__(self, *replies: Reply | Held, tls: ssl.SSLContext | None = None) -> None:
        """Each of `replies` is used once, in order. After them it answers with `status`."""
        super().__init__()
        self._replies, self._listener = list(replies), Listener(self._take, tls)
        self.origin, self.status = self._listener.origin, 200

    def check(self, post: Post) -> None:
        """Raises if a real server would refuse it."""

    def _take(self, path: str, headers: Message, body: bytes) -> Reply | Held:
        post = Post(path, headers, body, time.time())
        try:
            assert post.headers["Content-Type"] == "application/json"
            self.check(post)
        except Exception as complaint:
            self.complaints.append(complaint)
            return Reply(400)
        reply = self._replies.pop(0) if self._replies else Reply(self.status, b"")
        self.received.append(post)
        return reply

    def close(self) -> None:
        self._listener.close()


class Webhook(Http):
    """Takes only what the Standard Webhooks verifier accepts."""

    def __init__(self, *replies: Reply | Held, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(*replies, tls=tls)
        self.key = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
        self.destination = {"webhook": {"url": f"{self.origin}/{self.secret}", "secret": self.key}}

    def check(self, post: Post) -> None:
        assert post.path == f"/{self.secret}"
        Verifier(self.key).verify(post.raw, dict(post.headers))

    def notices(self, count: int) -> list[Json]:
        """Waits for this many, whether they come singly or in digests."""

        def so_far() -> list[Json]:
            data = [post.body["data"] for post in self.wait()]
            return [notice for each in data for notice in each.get("notices", [each])]

        eventually(lambda: len(so_far()) >= count, f"{count} notices")
        return so_far()


class Slack(Http):
    """An incoming webhook, with Block Kit's documented limits."""

    @property
    def destination(self) -> Json:
        return {"slack": {"url": f"{self.origin}/services/{self.secret}"}}

    @staticmethod
    def texts(post: Post) -> list[Json]:
        return [text for block in post.body["blocks"] for text in block.get("elements") or [block["text"]]]

    def check(self, post: Post) -> None:
        assert post.path == f"/services/{self.secret}"
        assert post.body["text"]
        assert len(post.body["blocks"]) <= 50
        for text in self.texts(post):
            assert text["type"] in ("plain_text", "mrkdwn")
            assert 1 <= len(text["text"]) <= 3000


class Ntfy(Http):
    """Takes JSON at its root, for a protected topic."""

    @property
    def destination(self) -> Json:
        return {"ntfy": {"url": self.origin, "topic": f"topic-{self.secret}", "token": f"tk_{self.secret}"}}

    def check(self, post: Post) -> None:
        assert (post.path, post.body["topic"]) == ("/", f"topic-{self.secret}")
        assert post.headers["Authorization"] == f"Bearer tk_{self.secret}"
        assert post.body["priority"] in range(1, 6)
        assert len(post.body["message"].encode()) <= 4096
        assert re.match("https?://", post.body["click"])


class Mailbox(Receiver):
    """aiosmtpd, which demands a password. Without `tls` it offers no encryption."""

    def __init__(self, security: str = "none", tls: ssl.SSLContext | None = None) -> None:
        super().__init__()
        self.logins: list[bytes] = []
        # What it answers for a recipient, each once and in order. After them it takes the recipient.
        self.refusals: dict[str, list[str]] = {}
        self._loop = loop = asyncio.new_event_loop()
        options: Json = {"hostname": "localhost", "loop": loop, "authenticator": self._authenticate}
        if security == "starttls" and tls:
            options |= {"tls_context": tls, "require_starttls": True}
        else:
            options |= {"auth_require_tls": False}
        wrapped = tls if security == "tls" else None
        self._listener = loop.run_until_complete(
            loop.create_server(lambda: SMTP(self, **options), "127.0.0.1", 0, ssl=wrapped)
        )
        self._thread = threading.Thread(target=loop.run_forever, daemon=True)
        self._thread.start()
        server = {"host": "127.0.0.1", "port": self._listener.sockets[0].getsockname()[1], "security": security}
        people = {"from": "Twokey <twokey@example.com>", "to": ["one@example.com", "two@example.com"]}
        self.destination = {"email": server | people | {"username": "twokey", "password": self.secret}}

    def _authenticate(self, _server: SMTP, _session: Any, _envelope: Any, _mechanism: str, given: Any) -> AuthResult:
        self.logins.append(given.login)
        return AuthResult(success=tuple(given) == (b"twokey", self.secret.encode()), handled=False)

    async def handle_RCPT(self, _server: SMTP, _session: Any, envelope: Any, address: str, _options: Any) -> str:
        if refusals := self.refusals.get(address):
            return refusals.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server: SMTP, session: Any, envelope: Any) -> str:
        if not session.authenticated:
            return "530 Authentication required"
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        is_encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.received.append(Mail(envelope.mail_from, envelope.rcpt_tos, message, is_encrypted))
        return "250 OK"

    def close(self) -> None:
        async def end() -> None:
            self._listener.close()
            sessions = asyncio.all_tasks() - {asyncio.current_task()}
            for session in sessions:
                session.cancel()
            await asyncio.gather(*sessions, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(end(), self._loop).result(60)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
