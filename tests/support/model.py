"""An OpenAI-compatible server on loopback, which answers as each test has scripted it."""

import json
import re
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .callers import Json
from .relay import Reply
from .server import eventually

USAGE = {"prompt_tokens": 100, "completion_tokens": 10}


def opinion(decision: str = "allow", **changes: Any) -> Json:
    return {
        "decision": decision,
        "risk": "low",
        "categories": [],
        "reason": "As scripted.",
        "confidence": 0.9,
    } | changes


def tool_call(name: str, arguments: Json) -> Json:
    return {"id": "call-1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def answer(*calls: Json, finish_reason: str = "stop", usage: Any = USAGE, **message: Any) -> Reply:
    message = {"role": "assistant", "content": None, **({"tool_calls": calls} if calls else {}), **message}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return Reply(200, {"choices": [choice], **({"usage": usage} if usage else {})})


def verdict(decision: str = "allow", **changes: Any) -> Reply:
    return answer(tool_call("verdict", opinion(decision, **changes)), finish_reason="tool_calls")


def inspect(script: str = "pass", *files: str) -> Reply:
    return answer(tool_call("inspect", {"script": script, "files": files}), finish_reason="tool_calls")


class Held:
    """A reply that is sent only once it is released."""

    def __init__(self, reply: Reply) -> None:
        self.reply, self.asked, self.released = reply, threading.Event(), threading.Event()

    def wait(self) -> None:
        eventually(self.asked.is_set, "the model to be asked")

    def release(self) -> None:
        self.released.set()


@dataclass
class Turn:
    path: str
    authorization: str | None
    body: Json

    def _quoted(self, index: int, tag: str) -> Json:
        match = re.match(rf"<{tag}>\n(.*)\n</{tag}>", self.body["messages"][index]["content"])
        assert match, self.body
        return json.loads(match[1])

    @property
    def packet(self) -> Json:
        return self._quoted(1, "evidence")

    @property
    def inspection(self) -> Json:
        return self._quoted(-1, "inspection")


@dataclass
class Script:
    # Each is used once, in order. None hangs up, and a body of bytes is sent as it is.
    replies: list[Reply | Held | None] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)


class Model:
    def __init__(self) -> None:
        # By the agent's name, so that one test's late review cannot take another's reply.
        self.scripts: dict[str, Script] = defaultdict(Script)
        self._held: list[Held] = []
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                reply = model._reply_to(Turn(self.path, self.headers["Authorization"], body))
                if reply is None:
                    return
                content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
                with suppress(ConnectionError):
                    self.send_response(reply.status)
                    for name, value in {"Content-Length": str(len(content)), **reply.headers}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(content)

            def log_message(self, *_: Any) -> None:
                pass

        self._listener = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._listener.server_port}/v1"
        threading.Thread(target=self._listener.serve_forever, args=[0.02], daemon=True).start()

    def _reply_to(self, turn: Turn) -> Reply | None:
        script = self.scripts[turn.packet["agent"]["name"]]
        script.turns.append(turn)
        reply = script.replies.pop(0) if script.replies else Reply(500, {"error": "nothing is scripted"})
        if not isinstance(reply, Held):
            return reply
        self._held.append(reply)
        reply.asked.set()
        reply.released.wait()
        return reply.reply

    def close(self) -> None:
        for held in self._held:
            held.release()
        self._listener.shutdown()
        self._listener.server_close()
