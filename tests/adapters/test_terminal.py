"""`twokey doctor`, `requests` and `completions`."""

import json
import os
import pty
import subprocess

import pytest

from support.callers import Person
from support.machine import SETTINGS
from support.server import binary, environment


def assert_fault(result, words):
    assert result.code == 1, result
    assert any(line.startswith("FIX") and words in line for line in result.out.splitlines()), result.out


def ask(agent, summary, tool="deploy"):
    return agent.api("requests/create", call={"tool": tool}, summary=summary)


def trust_for_gemini(machine):
    machine.write("../.gemini/trustedFolders.json", json.dumps({str(machine.project): "TRUST_FOLDER"}))


def test_doctor_finds_all_well(machine, agent):
    machine.run("hook", "install", "claude-code")
    machine.run("hook", "install", "gemini", "--project")
    trust_for_gemini(machine)
    result = machine.run("doctor", TWOKEY_KEY="")
    assert result.code == 0, result
    for words in ["Claude Code: protected", "Gemini CLI: protected", "Codex: no hook", "is active", "All is well"]:
        assert words in result.out
    assert agent.key not in result.out


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"TWOKEY_KEY": ""}, "no usable agent"),
        ({"TWOKEY_KEY": "wrong"}, "key is unknown"),
        ({"TWOKEY_URL": "nonsense"}, "not ready"),
        ({"TWOKEY_DOMAIN": "finance"}, "TWOKEY_DOMAIN"),
    ],
)
def test_doctor_checks_the_environment(machine, variables, words):
    assert_fault(machine.run("doctor", **variables), words)


def test_doctor_checks_the_server_that_a_hook_uses(machine, closed_url):
    machine.run("hook", "install", "claude-code", TWOKEY_URL=closed_url)
    assert_fault(machine.run("doctor"), f"not ready at {closed_url}")


def test_doctor_checks_the_agent(machine, agent, admin):
    version = agent.api("agents/get")["version"]
    admin.api("agents/transition", agent_id=agent.id, expected_version=version, action="suspend", reason="Test")
    assert_fault(machine.run("doctor"), "not active")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"matcher": "*"', '"matcher": "Bash"', "not protected: its hook sees only some tools"),
        ('"timeout": 3600', '"timeout": 60', "not protected: it gives up"),
        ('"block"', '"continue"', "not protected: it runs the tool"),
        ('"onFailure"', '"async": true, "onFailure"', "not protected: it does not wait"),
        ('"hooks": {', '"disableAllHooks": true, "hooks": {', "switches hooks off"),
        (".toml", ".gone", "all calls are denied"),
    ],
)
def test_doctor_notices_a_weakened_hook(machine, old, new, words):
    machine.run("hook", "install", "claude-code")
    file = machine.home / SETTINGS["claude-code"]
    file.write_text(file.read_text().replace(old, new))
    assert_fault(machine.run("doctor"), words)


def test_doctor_notices_a_hook_installed_twice_with_different_keys(machine, admin):
    trust_for_gemini(machine)
    machine.run("hook", "install", "gemini")
    machine.run("hook", "install", "gemini", "--project")
    assert "All is well" in machine.run("doctor").out
    machine.run("hook", "install", "gemini", "--project", **admin.agent().variables)
    assert_fault(machine.run("doctor"), "twice")


def test_list_shows_what_waits_newest_first(machine, agent):
    assert machine.run("requests", "list").err == "Nothing is waiting.\n"
    first, free, last = ask(agent, "First"), ask(agent, "Free", "lookup"), ask(agent, "Last")
    out = machine.run("requests", "list").out
    assert out.index("Last") < out.index(last["url"]) < out.index("First") < out.index(first["url"])
    assert "pending, 0 of 1" in out
    assert "Free" not in out

    def listed(*options):
        return [json.loads(line)["id"] for line in machine.run("requests", "list", "--json", *options).out.splitlines()]

    assert listed("--all") == [last["id"], free["id"], first["id"]]
    assert listed("--state", "authorized") == [free["id"]]
    assert listed("--limit", "1") == [last["id"]]


def test_list_does_not_let_an_agent_steer_the_terminal(machine, agent):
    agent.api("requests/create", call={"tool": "deploy", "arguments": {"a": "x\x1b[2J\x9b\u202ey"}})
    out = machine.run("requests", "list").out
    assert "deploy" in out
    assert not set(out) & set("\x1b\x9b\u202e")


@pytest.mark.parametrize("command", ["list", "watch"])
def test_the_queue_needs_a_credential(machine, command):
    result = machine.run("requests", command, TWOKEY_KEY="wrong")
    assert (result.code, result.out) == (1, "")


def test_watch_follows_the_queue_through_a_restart(machine, own_server):
    admin = Person(own_server, "admin")
    agent = machine.use(admin.agent())
    token = admin.api("tokens/create", name="terminal")["token"]
    early = ask(agent, "Early")
    job = machine.start("requests", "watch", TWOKEY_KEY="", TWOKEY_TOKEN=token)
    job.says("Watching")
    assert "Early" in job.out
    own_server.kill()
    own_server.start()
    ask(agent, "Late")
    job.says("Late")
    admin.deny(early)
    job.says("denied")
    assert (job.out.count("Early"), job.out.count("Late")) == (2, 1)


@pytest.mark.parametrize("shell", ["bash", "elvish", "fish", "powershell", "zsh"])
def test_completions_know_the_commands(machine, shell):
    result = machine.run("completions", shell)
    assert result.code == 0
    assert "uninstall" in result.out


@pytest.mark.parametrize(("line", "offer"), [("doc", "doctor"), ("hook install cl", "claude-code")])
def test_bash_completes(machine, line, offer):
    machine.write("completions", machine.run("completions", "bash").out)
    words = ["twokey", *line.split()]
    script = f"""source ./completions; COMP_WORDS=({" ".join(words)}); COMP_CWORD={len(words) - 1}
        _twokey twokey {words[-1]} {words[-2]}; echo "${{COMPREPLY[@]}}" """
    assert machine.spawn("bash", "-c", script).result().out == f"{offer}\n"


@pytest.mark.parametrize(("typed", "left"), [(b"y\n", ["ours"]), (b"\n", ["ours", "theirs"])])
def test_apply_asks_in_a_terminal_before_it_removes_a_rule(own_server, tmp_path, typed, left):
    admin = Person(own_server, "admin")
    admin.api("rules/create", name="theirs", when="false", effect="deny")
    file = tmp_path / "policy.toml"
    file.write_text("[[rules]]\nname = 'ours'\nwhen = 'false'\neffect = 'deny'\n")
    variables = environment(TWOKEY_URL=own_server.url, TWOKEY_TOKEN=admin.api("tokens/create", name="test")["token"])
    ours, theirs = pty.openpty()
    os.write(ours, typed)
    subprocess.run([binary(), "apply", file], env=variables, stdin=theirs, stdout=theirs, check=True, timeout=60)
    assert b"  rule theirs\r\nRemove them? [y/N]" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert sorted(rule["name"] for rule in admin.api("rules/list")["items"]) == left
