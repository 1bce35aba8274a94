"""The real Gemini CLI. A call is a tool's name and its arguments."""

import json
import sys
from collections.abc import Sequence

from .callers import Json
from .host import Host, ScriptedModel, installed
from .machine import Job, Machine

CONFIGURATION = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "model": {"name": "gemini-2.5-pro"},
}


class GeminiModel(ScriptedModel):
    def answer(self, path: str, body: Json) -> Json | list[Json]:
        if "countTokens" in path:
            return {"totalTokens": 1}
        part, streamed = {"text": "Done"}, "streamGenerateContent" in path
        # Side questions are not streamed.
        if streamed:
            parts = [part for content in body["contents"] for part in content["parts"]]
            results = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
            if call := self.next_call(body, body["contents"], results):
                part = {"functionCall": {"name": call[0], "args": call[1]}}
        answer = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
        return [answer] if streamed else answer


class Gemini(Host):
    name = "gemini"

    def __init__(self, machine: Machine, closed_url: str) -> None:
        program = installed(".bin/gemini")
        super().__init__(machine, GeminiModel(), "gemini", program, closed_url)
        machine.write(self.folder / "settings.json", json.dumps(CONFIGURATION))
        machine.variables |= {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": "made-up"}
        # It would start a second copy of itself, to have more memory.
        machine.variables["GEMINI_CLI_NO_RELAUNCH"] = "true"

    def trust(self, level: str = "TRUST_FOLDER") -> None:
        """What its question about a new folder does."""
        self.machine.write(self.folder / "trustedFolders.json", json.dumps({str(self.machine.project): level}))

    def start(self, *calls: tuple[str, Json], options: Sequence[str] = (), mode: str = "yolo", **variables: str) -> Job:
        """A hook cannot answer Gemini's own prompts, so by default there are none."""
        self.model.script += calls
        command = ["gemini", "-p", "go", "--approval-mode", mode, *options]
        return self.machine.spawn(*command, **{"TWOKEY_KEY": ""} | variables)

    def start_in_terminal(self, *calls: tuple[str, Json]) -> Job:
        """What is written to the job's input is typed."""
        self.model.script += calls
        terminal = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
        command = "stty rows 40 cols 120 && exec gemini -i go --approval-mode yolo"
        return self.machine.spawn(*terminal, "sh", "-c", command, stdin=None, TWOKEY_KEY="", TERM="xterm-256color")
