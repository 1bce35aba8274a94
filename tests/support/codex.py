"""The real Codex. A call is `exec_command`'s arguments, a custom tool's name and text, or an item with a namespace."""

import json

from .host import Host, ScriptedModel, installed
from .server import eventually

CONFIGURATION = """
model = "gpt-5.5" # Codex offers apply_patch only to models that it knows.
model_provider = "mock"
check_for_update_on_startup = false
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
[analytics]
enabled = false
[feedback]
enabled = false
[otel]
exporter = "none"
metrics_exporter = "none"
[features]
plugins = false
apps = false
"""


class CodexModel(ScriptedModel):
    def answer(self, path, body):
        results = [item["output"] for item in body["input"] if item.get("type", "").endswith("_output")]
        call, count = self.next_call(body, body["input"], results), len(self.requests)
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]}
        if call:
            if isinstance(call, tuple):
                item = {"type": "custom_tool_call", "name": call[0], "input": call[1]}
            elif "namespace" in call:
                item = {"type": "function_call", **call}
            else:
                item = {"type": "function_call", "name": "exec_command", "arguments": json.dumps(call)}
            item["call_id"] = f"c{count}"
        return [
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"r{count}"}},
        ]


class AppServer:
    """Codex as an editor drives it. Unlike `codex exec`, it shows its own prompts."""

    def __init__(self, machine):
        self.job, self.count = machine.spawn("codex", "app-server", stdin=None), 0
        self.call("initialize", clientInfo={"name": "test", "version": "1"})
        self.send(method="initialized")

    def send(self, **message):
        self.job.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.job.process.stdin.flush()

    def first(self, fits):
        def look():
            assert self.job.process.poll() is None, self.job.err
            return next(filter(fits, map(json.loads, self.job.out.split("\n")[:-1])), None)

        return eventually(look, "a message from Codex")

    def call(self, method, **params):
        self.count += 1
        self.send(id=self.count, method=method, params=params)
        answer = self.first(lambda message: message.get("id") == self.count and "method" not in message)
        assert "result" in answer, answer
        return answer["result"]


class Codex(Host):
    name = "codex"

    def __init__(self, machine, closed_url):
        program = installed(".bin/codex")
        super().__init__(machine, CodexModel(), "codex", program, closed_url)
        machine.write(self.folder / "config.toml", CONFIGURATION.format(url=self.model.url))

    def trust(self):
        """What its question about a new folder does, and then /hooks."""
        with (self.folder / "config.toml").open("a") as file:
            file.write(f'[projects."{self.machine.project}"]\ntrust_level = "trusted"\n')
        server = AppServer(self.machine)
        hooks = server.call("hooks/list", cwds=[str(self.machine.project)])["data"][0]["hooks"]
        server.job.close()
        with (self.folder / "config.toml").open("a") as file:
            for hook in hooks:
                file.write(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def shell(self, command):
        return {"cmd": command}

    def start(self, *calls, then=("go",)):
        self.model.script += calls
        options = ["--strict-config", "--skip-git-repo-check", "-s", "workspace-write"]
        return self.machine.spawn("codex", "exec", *options, *then, TWOKEY_KEY="")

    def prompts_for(self, call, meanwhile=lambda job: None):
        """Whether Codex, set to ask its user, does so."""
        self.model.script.append(call)
        server = AppServer(self.machine)
        settings = {"cwd": str(self.machine.project), "approvalPolicy": "on-request", "sandbox": "workspace-write"}
        thread = server.call("thread/start", **settings)["thread"]["id"]
        server.call("turn/start", threadId=thread, input=[{"type": "text", "text": "go"}])
        meanwhile(server.job)
        end = server.first(lambda message: message.get("method", "").endswith(("requestApproval", "turn/completed")))
        return end["method"] != "turn/completed"
