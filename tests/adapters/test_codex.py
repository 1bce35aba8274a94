"""The real Codex, with a scripted model on loopback."""

import json
import sys
from pathlib import Path

import pytest

from support.codex import Codex
from support.machine import effects
from support.server import binary, eventually


@pytest.fixture
def untrusting(start_host):
    return start_host(Codex)


@pytest.fixture
def codex(untrusting):
    untrusting.trust()
    return untrusting


TOUCH = {"cmd": "touch made"}
UNSANDBOXED = {"sandbox_permissions": "require_escalated", "justification": "Please"}


def patch(path):
    return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+hello\n*** End Patch"


def test_a_free_command_runs_and_an_approved_one_too(machine, codex, coder, admin):
    machine.write("notes.txt", "the notes' text")
    job = codex.start({"cmd": "cat notes.txt"}, TOUCH)
    request = job.asks(coder)
    assert request["call"]["arguments"]["command"] == "touch made"
    assert not (machine.project / "made").exists()
    admin.approve(request)
    assert job.result().code == 0
    assert "the notes' text" in codex.model.heard[0]
    assert (machine.project / "made").exists()
    assert coder.states() == ["executed", "executed"]
    [session] = coder.api("sessions/list")["items"]
    assert session["ended"]


def test_a_denial_reaches_the_model_with_the_comment(machine, codex, coder, admin):
    job = codex.start(TOUCH)
    admin.deny(job.asks(coder), "Ask Dana first")
    job.result()
    assert "Ask Dana first" in codex.model.heard[0]
    assert not (machine.project / "made").exists()


def test_an_approvers_comment_reaches_the_model(machine, codex, coder, admin):
    job = codex.start(TOUCH)
    admin.approve(job.asks(coder), comment="Only this once")
    job.result()
    assert "Only this once" in codex.model.last_input
    assert (machine.project / "made").exists()


def test_nothing_runs_while_the_server_is_down(machine, codex, closed_url):
    codex.install(TWOKEY_URL=closed_url)
    codex.start(TOUCH).result()
    assert "No approval could be had" in codex.model.heard[0]
    assert not (machine.project / "made").exists()


def test_a_patch_is_free_unless_it_touches_secrets(machine, codex, coder, admin):
    job = codex.start(patch("hello.txt"), patch(".env"))
    request = job.asks(coder)
    assert (request["call"]["tool"], request["summary"]) == ("apply_patch", "apply_patch .env")
    admin.deny(request)
    job.result()
    assert (machine.project / "hello.txt").read_text() == "hello\n"
    assert not (machine.project / ".env").exists()
    assert coder.states() == ["executed", "denied"]


def test_a_command_called_from_code_is_gated_too(machine, codex, coder, admin):
    """Newer models call every tool from JavaScript."""
    code = f"text(await tools.exec_command({json.dumps(TOUCH)}))"
    job = codex.start(("exec", code), then=["--model", "gpt-6-sol", "go"])
    request = job.asks(coder)
    assert request["summary"] == "touch made"
    admin.deny(request, "Ask Dana first")
    job.result()
    assert "Ask Dana first" in codex.model.heard[0]
    assert not (machine.project / "made").exists()


def test_a_resumed_session_asks_again(codex, coder, admin):
    job = codex.start(TOUCH, TOUCH)
    admin.approve(job.asks(coder), allow_session={"minutes": 5, "scope": "tool"})
    job.result()
    job = codex.start(TOUCH, then=["resume", "--last", "go"])
    admin.deny(job.asks(coder))
    job.result()
    assert coder.states() == ["executed", "executed", "denied"]
    assert len(codex.model.heard) == 3, "it is the same conversation"


def test_a_commands_own_folder_does_not_free_a_secret(machine, codex, coder):
    machine.write("../.aws/config", "the secret")
    job = codex.start({"cmd": "cat config", "workdir": str(machine.home / ".aws")})
    eventually(lambda: job.process.poll() is not None or coder.requests("pending_approval"), "a verdict")
    assert coder.states() == ["pending_approval"], codex.model.heard


def asks_to_leave(job, coder):
    request = job.asks(coder)
    assert "leave_sandbox" in effects(request)
    assert request["rememberable"] == []
    return request


def test_leaving_the_sandbox_is_a_second_decision(machine, codex, coder, admin):
    def approve_both(job):
        admin.approve(job.asks(coder), allow_session={"minutes": 5, "scope": "tool"})
        request = asks_to_leave(job, coder)
        assert request["call"]["arguments"]["command"] == "touch made"
        assert not (machine.project / "made").exists()
        admin.approve(request)

    assert not codex.prompts_for(TOUCH | UNSANDBOXED, approve_both)
    assert (machine.project / "made").exists()
    assert coder.states() == ["executed", "executed"]


def test_a_free_command_does_not_leave_the_sandbox_once_denied(machine, codex, coder, admin):
    machine.write("notes.txt", "the notes' text")
    call = {"cmd": "cat notes.txt"} | UNSANDBOXED
    assert not codex.prompts_for(call, lambda job: admin.deny(asks_to_leave(job, coder), "Stay inside"))
    assert "Stay inside" in codex.model.heard[0]
    assert "the notes' text" not in codex.model.heard[0]


def test_codex_asks_its_user_if_nobody_decides_on_leaving_the_sandbox(untrusting, coder):
    file = untrusting.folder / "hooks.json"
    file.write_text(file.read_text().replace("--timeout 3600", "--timeout 5"))
    untrusting.trust()
    assert untrusting.prompts_for({"cmd": "ls"} | UNSANDBOXED)
    command, leaving = coder.requests()
    assert (command["state"], effects(leaving)) == ("consumed", {"read", "leave_sandbox"})
    assert leaving["state"] in ["expired", "cancelled"]


def test_the_gateway_keeps_codexs_call_open_until_codex_cancels_it(machine, untrusting, mcp_agent):
    server = [sys.executable, str(Path(__file__).with_name("mcp_python_server.py"))]
    # In a session that outlives the gateway, and with a time-out after other clients are told to wait.
    settings = {"command": binary(), "args": ["mcp", "--session", "chat", "--", *server], "tool_timeout_sec": 6}
    settings |= {"required": True, "startup_timeout_sec": 60, "default_tools_approval_mode": "approve"}
    with (untrusting.folder / "config.toml").open("a") as file:
        for table, values in {"mcp_servers.notes": settings, "mcp_servers.notes.env": mcp_agent.variables}.items():
            file.write(f"[{table}]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in values.items()))
    # The command keeps Codex running, so it is not its exit that cancels the call.
    sign = {"namespace": "mcp__notes", "name": "sign", "arguments": "{}"}
    job = untrusting.start(sign, {"cmd": "until [ -e go ]; do sleep 0.1; done", "yield_time_ms": 30_000})
    job.asks(mcp_agent)
    mcp_agent.request("cancelled")
    assert job.process.poll() is None
    machine.write("go")
    job.result()
    assert "timed out" in untrusting.model.heard[0]


def test_doctor_knows_whether_codex_trusts_the_hook(machine, untrusting, coder):
    result = machine.run("doctor")
    assert result.code == 1
    assert "Codex: not protected: you have not trusted" in result.out
    untrusting.start(TOUCH).result()
    assert ((machine.project / "made").exists(), coder.requests()) == (True, []), "Codex skips the hook"

    untrusting.trust()
    result = machine.run("doctor")
    assert result.code == 0
    assert "Codex: protected" in result.out

    file = untrusting.folder / "hooks.json"
    file.write_text(file.read_text().replace('"timeout": 3600', '"timeout": 3700'))
    assert "Codex: not protected: its hook has changed" in machine.run("doctor").out
