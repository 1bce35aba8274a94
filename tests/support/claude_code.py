"""The real Claude Code. A call is a tool's name and its arguments."""

import json
from collections.abc import Sequence

from .callers import Json
from .host import Host, ScriptedModel, installed
from .machine import Job, Machine

QUIET = [
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
]


class ClaudeModel(ScriptedModel):
    def answer(self, path: str, body: Json) -> Json | list[Json]:
        if "count_tokens" in path:
            return {"input_tokens": 1}
        call = None
        # Side questions, such as for a title, come without tools.
        if body.get("tools"):
            blocks = [
                b for message in body["messages"] if isinstance(message["content"], list) for b in message["content"]
            ]
            call = self.next_call(
                body, body["messages"], [b.get("content") for b in blocks if b["type"] == "tool_result"]
            )
        count, usage = len(self.requests), {"input_tokens": 1, "output_tokens": 1}
        block, stop = {"type": "text", "text": "Done"}, "end_turn"
        start, delta = block | {"text": ""}, {"type": "text_delta", "text": "Done"}
        if call:
            block, stop = {"type": "tool_use", "id": f"toolu_{count}", "name": call[0], "input": call[1]}, "tool_use"
            start, delta = block | {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        message = {"id": f"msg_{count}", "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
        if not body.get("stream"):
            return message | {"content": [block], "stop_reason": stop}
        return [
            {"type": "message_start", "message": message | {"content": []}},
            {"type": "content_block_start", "index": 0, "content_block": start},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"},
        ]


class ClaudeCode(Host):
    name = "claude-code"

    def __init__(self, machine: Machine, closed_url: str) -> None:
        # The main package has a program only after its install script has run.
        programs = sorted(installed("@anthropic-ai").glob("claude-code-*/claude"))
        assert programs, "npm installed no Claude Code for this platform."
        self.program = programs[0]
        super().__init__(machine, ClaudeModel(), "claude", self.program, closed_url)
        machine.variables |= {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": "made-up"}
        machine.variables |= dict.fromkeys(QUIET, "1")

    def start(
        self, *calls: tuple[str, Json], options: Sequence[str] = (), mode: str = "default", **variables: str
    ) -> Job:
        """What Claude Code would ask its user about is refused, unless a hook or `--allowedTools` allows it."""
        self.model.script += calls
        command = ["claude", "-p", "go", "--permission-mode", mode, *options]
        return self.machine.spawn(*command, **{"TWOKEY_KEY": ""} | variables)
