"""A user's machine, on which to run the commands: a scratch home folder, a project, and an agent's key."""

import json
import os
import re
import subprocess
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .callers import Agent, Json, Person
from .server import binary, eventually

HOSTS = ["claude-code", "codex", "gemini"]
SHELL_TOOL = {"claude-code": "Bash", "codex": "Bash", "gemini": "run_shell_command"}
SETTINGS = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}


def before_tool(host: str) -> str:
    return "BeforeTool" if host == "gemini" else "PreToolUse"


def effects(request: Json) -> set[str]:
    """Those that the hook found, in all the call's parts."""
    return {found["effect"] for part in request["call"]["arguments"]["twokey"]["parts"] for found in part["effects"]}


def coding_agent(admin: Person) -> Agent:
    body = {"code": f"CODER_{uuid.uuid4().hex[:12]}", "template": "coding-agent"}
    response = admin.http.post(f"{admin.server.url}/api/console/enlist", json=body)
    assert response.status_code == 200, response.text
    return Agent(admin.server, response.json()["agent"]["id"], response.json()["key"])


@dataclass
class Result:
    code: int
    out: str
    err: str


class Job:
    """Writes to files, which a test can read while it runs."""

    def __init__(self, command: list[str], stdin: bytes | None, files: Path, **options: Any) -> None:
        self._out, self._err, given = (files.with_suffix(suffix) for suffix in [".out", ".err", ".in"])
        given.write_bytes(stdin or b"")
        with self._out.open("wb") as out, self._err.open("wb") as err, given.open("rb") as source:
            streams = {"stdin": subprocess.PIPE if stdin is None else source, "stdout": out, "stderr": err}
            # In a session of its own, it does not share the terminal of whoever runs the tests.
            self.process = subprocess.Popen(command, start_new_session=True, **streams, **options)

    @property
    def out(self) -> str:
        return self._out.read_bytes().decode(errors="surrogateescape")

    @property
    def err(self) -> str:
        return self._err.read_bytes().decode(errors="surrogateescape")

    def says(self, text: str) -> None:
        eventually(lambda: text in self.out + self.err or self.process.poll() is not None, repr(text))
        assert text in self.out + self.err

    def asks(self, agent: Agent) -> Json:
        """The request that it waits for."""
        eventually(lambda: agent.requests("pending_approval") or self.process.poll() is not None, "a request")
        assert self.process.poll() is None, f"it did not wait: {self.result()}"
        return agent.request()

    def result(self) -> Result:
        return Result(self.process.wait(60), self.out, self.err)

    def close(self) -> None:
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, 9)
            self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()


def confirm_login(job: Job, person: Person, decision: str = "approve") -> Result:
    """Enters the code that a running `twokey login` shows, and waits for the job to end."""
    job.says("Waiting for you")
    [code] = re.findall(r"^    (\S+)$", job.out, re.MULTILINE)
    person.api("devices/vote", user_code=code, decision=decision)
    return job.result()


class Machine:
    def __init__(self, folder: Path, agent: Agent) -> None:
        self.folder = folder.resolve()
        self.home, self.project = self.folder / "home", self.folder / "home/project"
        self.project.mkdir(parents=True)
        self.agent = agent
        self.variables = {"PATH": os.environ["PATH"], "HOME": str(self.home), **agent.variables}
        self._jobs: list[Job] = []

    def use(self, agent: Agent) -> Agent:
        self.agent = agent
        self.variables |= agent.variables
        return agent

    def write(self, name: str | Path, text: str = "") -> Path:
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    def git(self, *arguments: str) -> None:
        result = self.spawn("git", "-c", "user.name=Dana", "-c", "user.email=dana@example.com", *arguments).result()
        assert result.code == 0, result

    def spawn(self, *command: str, stdin: bytes | None = b"", **variables: str) -> Job:
        """With `stdin=None`, its input stays open."""
        files = self.folder / f"job-{len(self._jobs)}"
        self._jobs.append(Job(list(command), stdin, files, cwd=self.project, env=self.variables | variables))
        return self._jobs[-1]

    def start(self, *arguments: str, **options: Any) -> Job:
        return self.spawn(binary(), *arguments, **options)

    def run(self, *arguments: str, **options: Any) -> Result:
        return self.start(*arguments, **options).result()

    def event(self, host: str, name: str, **fields: Any) -> bytes:
        """As in each host's published format."""
        common = {"session_id": "chat", "transcript_path": "t.jsonl", "cwd": str(self.project), "hook_event_name": name}
        own = {
            "claude-code": {"permission_mode": "default", "prompt_id": "turn-1"},
            "codex": {"permission_mode": "default", "turn_id": "turn-1", "model": "any"},
            "gemini": {"timestamp": "2026-01-01T00:00:00Z"},
        }[host]
        if "tool_name" in fields and host != "gemini" and name != "PermissionRequest":
            own["tool_use_id"] = "call-1"
        return json.dumps(common | own | fields).encode()

    def hook(self, host: str, name: str, *options: str, **fields: Any) -> Job:
        return self.start("hook", host, *options, stdin=self.event(host, name, **fields))

    def tool(self, host: str, tool: str, arguments: Any, *options: str, **fields: Any) -> Job:
        return self.hook(host, before_tool(host), *options, tool_name=tool, tool_input=arguments, **fields)

    def shell(self, host: str, command: str, *options: str, **fields: Any) -> Job:
        return self.tool(host, SHELL_TOOL[host], {"command": command}, *options, **fields)

    def close(self) -> None:
        for job in self._jobs:
            job.close()
