"""An agent in each TypeScript framework, with a scripted model and one tool, `refund`."""

import uuid
from typing import Any

from .callers import Json
from .claude_code import ClaudeCode, ClaudeModel
from .machine import Machine
from .node import Node
from .responses import ResponsesModel


class Framework:
    """The agents are in sdk/typescript/tests/frameworks. They refund any order but a negative one."""

    def __init__(self, name: str, node: Node, machine: Machine, closed_url: str) -> None:
        self.name, self.session, self.tool = name, str(uuid.uuid4()), "refund"
        self.ran: list[Any] = []
        self.output: Any = "refunded"
        self._node, self._options = node, {}
        if name == "claude-agent-sdk":
            host = ClaudeCode(machine, closed_url)
            self.model, self.tool = host.model, "mcp__shop__refund"
            place = {"env": machine.variables, "cwd": str(machine.project)}
            self._options["host"] = place | {"pathToClaudeCodeExecutable": str(host.program)}
        else:
            self.model = ResponsesModel() if name == "openai-agents" else ClaudeModel()

    def chat(self, *orders: Any, prompt: str = "Refund it", **options: Any) -> Json:
        """The model asks for each order in turn. `refusals` in the result has the kinds that the program saw."""
        self.model.script += [each if isinstance(each, tuple) else (self.tool, {"order": each}) for each in orders]
        given = {"url": self.model.url, "prompt": prompt, "session": self.session, "refund": self._refund}
        return self._node.call("chat", framework=self.name, **given | self._options | options)

    def _refund(self, arguments: Json) -> Any:
        if isinstance(arguments["order"], int) and arguments["order"] < 0:
            raise ValueError("no such order")
        self.ran.append(arguments["order"])
        return self.output
