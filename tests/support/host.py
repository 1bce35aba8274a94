"""What the drivers of the real coding agents share: a scripted model on loopback, and no way to the network."""

import json
import os
from email.message import Message
from pathlib import Path
from typing import Any

from .callers import Json
from .listener import Listener, Reply
from .machine import SHELL_TOOL, Machine


def installed(path: str) -> Path:
    file = Path(os.environ.get("TWOKEY_TEST_NODE_MODULES", "")).absolute() / path
    assert file.exists(), f"Name the node_modules with {path} in TWOKEY_TEST_NODE_MODULES."
    return file


class ScriptedModel(Listener):
    """Makes the calls in `script`, one an answer, and then ends its turn.

    `heard` has the tools' results in the latest turn's conversation, each as JSON, and `last_input` has all of it.
    """

    def __init__(self) -> None:
        self.script: list[Any] = []
        self.heard: list[str] = []
        self.requests: list[Json] = []
        self.last_input = ""
        super().__init__(self._reply_to)
        self.url = self.origin

    def answer(self, path: str, body: Json) -> Json | list[Json]:
        """A list is sent as a stream of events."""
        raise NotImplementedError

    def next_call(self, body: Json, conversation: list[Json], results: list[Any]) -> Any:
        self.requests.append(body)
        self.heard, self.last_input = [json.dumps(result) for result in results], json.dumps(conversation)
        return self.script.pop(0) if self.script else None

    def _reply_to(self, path: str, _headers: Message, body: bytes) -> Reply:
        if not body:
            return Reply(501)
        answer = self.answer(path, json.loads(body))
        if isinstance(answer, dict):
            return Reply(200, answer, {"Content-Type": "application/json"})
        text = "".join(f"event: {e['type']}\n" + _data(e) if "type" in e else _data(e) for e in answer)
        return Reply(200, text.encode(), {"Content-Type": "text/event-stream"})


def _data(event: Json) -> str:
    return f"data: {json.dumps(event)}\n\n"


class Host:
    """Puts the program on the machine's PATH, where `twokey doctor` finds it too."""

    name: str

    def __init__(self, machine: Machine, model: ScriptedModel, command: str, program: Path, closed_url: str) -> None:
        self.machine, self.model, self.folder = machine, model, machine.home / f".{command}"
        programs, scratch = machine.folder / f"{command}-bin", machine.folder / "tmp"
        for folder in [programs, scratch, self.folder]:
            folder.mkdir(exist_ok=True)
        (programs / command).symlink_to(program)
        proxies = dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], closed_url) | {"no_proxy": "127.0.0.1"}
        machine.variables |= proxies | {name.upper(): value for name, value in proxies.items()}
        machine.variables |= {"PATH": f"{programs}:{machine.variables['PATH']}", "TMPDIR": str(scratch)}

    def install(self, *options: str, **variables: str) -> None:
        result = self.machine.run("hook", "install", self.name, *options, **variables)
        assert result.code == 0, result

    def trust(self) -> None:
        """What the user must do before the host runs a hook."""

    def shell(self, command: str) -> Any:
        """The call that runs it."""
        return SHELL_TOOL[self.name], {"command": command}

    def close(self) -> None:
        self.model.close()
