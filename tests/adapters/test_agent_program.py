"""`twokey-agent`, the commands for an agent's machine without the server."""

import json
from pathlib import Path

from support.machine import SETTINGS
from support.server import binary


def program():
    return str(Path(binary()).with_name("twokey-agent"))


def test_it_runs_a_command_once_that_is_approved(machine, agent, admin):
    job = machine.spawn(program(), "exec", "--", "echo", "ran")
    admin.approve(job.asks(agent))
    assert (job.result().code, job.out, agent.states()) == (0, "ran\n", ["executed"])


def test_it_installs_itself_as_the_hook_and_twokey_knows_it(machine, agent):
    assert machine.spawn(program(), "hook", "install", "claude-code").result().code == 0
    settings = machine.home / SETTINGS["claude-code"]
    command = json.loads(settings.read_text())["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    call = machine.event("claude-code", "PreToolUse", tool_name="lookup", tool_input={})
    assert "twokey-agent" in command
    assert (machine.spawn("sh", "-c", command, stdin=call).result().code, agent.states()) == (0, ["consumed"])
    assert machine.run("hook", "uninstall", "claude-code").code == 0
    assert not settings.exists()
