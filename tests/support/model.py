"""An OpenAI-compatible server on loopback, which answers as each test has scripted it."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from typing import Any

from .callers import Json
from .listener import Held, Listener, Reply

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


@dataclass
class Turn:
    path: str
    authorization: str | None
    body: Json
    at: float = field(default_factory=time.monotonic)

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


class Model(Listener):
    def __init__(self, unscripted: Callable[[], Reply] = lambda: Reply(500, {"error": "nothing is scripted"})) -> None:
        self._unscripted = unscripted
        # By the agent's name, so that one test's late review cannot take another's reply.
        self.scripts: dict[str, Script] = defaultdict(Script)
        super().__init__(self._reply_to)
        self.url = f"{self.origin}/v1"

    def _reply_to(self, path: str, headers: Message, body: bytes) -> Reply | Held | None:
        turn = Turn(path, headers["Authorization"], json.loads(body))
        script = self.scripts[turn.packet["agent"]["name"]]
        script.turns.append(turn)
        return script.replies.pop(0) if script.replies else self._unscripted()
