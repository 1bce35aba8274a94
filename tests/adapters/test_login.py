"""`twokey login` and `twokey logout`, and the commands that use the saved connection."""

import json
import os
import pty
import re
import shlex
import subprocess
import tomllib

import pytest

from support.callers import Agent, Person
from support.machine import SETTINGS, Machine, confirm_login
from support.server import binary, eventually


@pytest.fixture
def member(admin) -> Person:
    admin.api("templates/save", template={"name": "coding-agent", "open": True})
    return admin.person("member")


@pytest.fixture
def laptop(machine) -> Machine:
    """It has no key, and no coding agent on its PATH."""
    machine.variables = {"HOME": str(machine.home), "PATH": "/usr/bin:/bin"}
    return machine


def saved_login(laptop):
    return laptop.home / ".config/twokey/login.toml"


def log_in(laptop, member, *options) -> Agent:
    result = confirm_login(laptop.start("login", member.server.url, *options), member)
    assert result.code == 0, result
    [agent] = member.api("agents/list")["items"]
    key = tomllib.loads(saved_login(laptop).read_text())["key"]
    assert f"Logged in as {agent['owner']}, with the agent {agent['code']}." in result.out
    assert key not in result.out + result.err
    return Agent(member.server, agent["id"], key)


def installed_hook(laptop, command, **variables):
    settings = json.loads((laptop.home / SETTINGS["claude-code"]).read_text())
    words = shlex.split(settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"])
    event = laptop.event("claude-code", "PreToolUse", tool_name="Bash", tool_input={"command": command})
    return laptop.spawn(*words, stdin=event, **variables)


def test_exec_and_doctor_use_the_login_until_logout_revokes_it(laptop, member):
    agent = log_in(laptop, member, "--name", "Work laptop")
    assert saved_login(laptop).stat().st_mode & 0o777 == 0o600
    job = laptop.start("exec", "--", "echo", "hello")
    assert member.approve(job.asks(agent))["key_name"] == "Work laptop"
    assert job.result().out == "hello\n"
    assert "All is well" in laptop.run("doctor").out

    assert laptop.run("logout").out == "Logged out. The key is revoked.\n"
    assert member.api("keys/list", agent_id=agent.id)["items"][0]["revoked_at"]
    assert "Run `twokey login URL`" in laptop.run("exec", "--", "echo", "hello").err
    assert laptop.run("logout").out == "This machine is not logged in.\n"


def test_the_gateway_uses_the_login(laptop, member):
    agent = log_in(laptop, member)
    job = laptop.start("mcp", "--", "cat", stdin=None)
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "send", "arguments": {}}}
    job.process.stdin.write(json.dumps(call).encode() + b"\n")
    job.process.stdin.flush()
    assert job.asks(agent)["interface"] == "mcp"


def test_hooks_follow_a_new_login_and_deny_all_after_a_logout(laptop, member, tmp_path):
    (laptop.home / ".claude").mkdir()
    first = log_in(laptop, member, "--hooks")
    assert not (laptop.home / ".codex").exists()
    second = log_in(laptop, member)
    assert [bool(key["revoked_at"]) for key in member.api("keys/list", agent_id=first.id)["items"]] == [True, False]
    assert [file.name for file in laptop.home.rglob("*.*") if file.is_file() and second.key in file.read_text()] == [
        "login.toml"
    ]
    # A project's settings can set variables for the host, and so for its hooks.
    assert installed_hook(laptop, "ls", XDG_CONFIG_HOME=str(tmp_path)).result().code == 0

    assert "twokey hook uninstall claude-code" in laptop.run("logout").out
    denied = installed_hook(laptop, "ls").result()
    assert (denied.code, "logged out" in denied.err) == (2, True)
    assert "all calls are denied" in laptop.run("doctor").out
    assert laptop.run("hook", "uninstall", "claude-code").code == 0


def test_it_asks_about_each_host_in_a_terminal_and_installs_none_without_one(laptop, member):
    for folder in [".claude", ".gemini"]:
        (laptop.home / folder).mkdir()
    result = confirm_login(laptop.start("login", member.server.url, stdin=b"y\ny\n"), member)
    assert "run: twokey hook install gemini" in result.out

    ours, theirs = pty.openpty()
    command = [binary(), "login", member.server.url]
    with subprocess.Popen(command, env=laptop.variables, stdin=theirs, stdout=theirs) as process:
        os.close(theirs)
        shown = []

        def find_code():
            shown.append(os.read(ours, 4096).decode(errors="replace"))
            return re.search(r"[A-Z]{4}-[A-Z]{4}", "".join(shown))

        member.api("devices/vote", user_code=eventually(find_code, "a code")[0], decision="approve")
        os.write(ours, b"\nn\n")
        assert process.wait(60) == 0
    os.close(ours)
    assert [host for host, file in SETTINGS.items() if (laptop.home / file).exists()] == ["claude-code"]


def test_a_denied_login_keeps_the_last_one(laptop, member):
    log_in(laptop, member)
    before = saved_login(laptop).read_text()
    result = confirm_login(laptop.start("login", member.server.url), member, decision="deny")
    assert (result.code, "denied" in result.err) == (1, True)
    assert saved_login(laptop).read_text() == before
    assert laptop.run("doctor").code == 0


def test_the_key_goes_to_no_other_server_and_a_variable_comes_first(laptop, member, agent, closed_url):
    log_in(laptop, member)
    assert "TWOKEY_URL is not" in laptop.run("exec", "--", "true", TWOKEY_URL=closed_url).err
    assert laptop.start("exec", "--", "true", **agent.variables).asks(agent)["agent_id"] == agent.id


def test_logout_keeps_a_key_that_it_could_not_revoke(laptop, member, closed_url):
    log_in(laptop, member)
    file = saved_login(laptop)
    file.write_text(file.read_text().replace(member.server.url, closed_url))
    result = laptop.run("logout")
    assert (result.code, "still logged in" in result.err, file.exists()) == (1, True, True)


@pytest.mark.parametrize(
    ("url", "cause"), [("twokey.invalid", "is not a URL"), ("http://twokey.invalid", "would travel unencrypted")]
)
def test_an_unusable_address_is_refused_before_anything_is_sent(laptop, url, cause):
    result = laptop.run("login", url)
    assert (result.code, cause in result.err) == (1, True)
