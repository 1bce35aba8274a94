"""The real Claude Code, with a scripted model on loopback."""

import json

import pytest

from support.claude_code import ClaudeCode
from support.machine import effects

TOUCH = "Bash", {"command": "touch made"}
# So that only the hook can stop a command.
UNASKED = ["--allowedTools", "Bash"]


@pytest.fixture
def claude(start_host):
    return start_host(ClaudeCode)


def test_a_free_call_runs_and_an_approved_one_too(machine, claude, coder, admin):
    notes = machine.write("notes.txt", "the notes' text")
    job = claude.start(("Read", {"file_path": str(notes)}), claude.shell("cat notes.txt | head -1"), TOUCH)
    request = job.asks(coder)
    assert request["summary"] == "touch made"
    assert not (machine.project / "made").exists()
    admin.approve(request, comment="Only this once")
    assert job.result().code == 0
    assert all("the notes' text" in result for result in claude.model.heard[:2])
    assert "Only this once" in claude.model.last_input
    assert (machine.project / "made").exists()
    assert coder.states() == ["executed"] * 3
    [session] = coder.api("sessions/list")["items"]
    assert session["ended"]


def test_a_denial_reaches_the_model_with_the_comment_and_not_the_keys_place(machine, claude, coder, admin):
    job = claude.start(TOUCH, options=UNASKED)
    admin.deny(job.asks(coder), "Ask Dana first")
    job.result()
    assert not (machine.project / "made").exists()
    assert "Ask Dana first" in claude.model.heard[0]
    # Claude Code leads every denial with "hook error", also one in JSON with exit code 0.
    assert "--connection" not in claude.model.heard[0]
    [saved] = machine.home.rglob("twokey/*.toml")
    assert saved.name not in claude.model.last_input


def test_nothing_runs_while_the_server_is_down(machine, claude, closed_url):
    claude.install(TWOKEY_URL=closed_url)
    claude.start(TOUCH, options=UNASKED).result()
    assert "No approval could be had" in claude.model.heard[0]
    assert not (machine.project / "made").exists()


def test_a_search_is_free_unless_it_would_read_a_secret(machine, claude, coder, admin):
    machine.write(".env", "KEY=the-secret")
    machine.write("app.py", "KEY = read()")
    searches = [
        ("Grep", {"pattern": "KEY", "glob": glob, "output_mode": "content"}) for glob in ["*.py", "{.env,app.py}"]
    ]
    job = claude.start(("Glob", {"pattern": "*.py"}), *searches, options=["--allowedTools", "Grep,Glob"])
    request = job.asks(coder)
    assert ("read_secret" in effects(request), request["rememberable"]) == (True, [])
    admin.deny(request)
    job.result()
    assert coder.states() == ["executed", "executed", "denied"]
    assert "KEY = read()" in claude.model.heard[1]
    assert "the-secret" not in claude.model.last_input


def test_leaving_the_sandbox_asks_and_is_never_remembered(claude, coder, admin):
    leaving = [("Bash", {"command": command, "dangerouslyDisableSandbox": True}) for command in ["ls", "touch made"]]
    job = claude.start(TOUCH, *leaving)
    admin.approve(job.asks(coder), remember=True)
    for _ in leaving:
        request = job.asks(coder)
        assert ("leave_sandbox" in effects(request), request["rememberable"]) == (True, [])
        admin.deny(request)
    job.result()
    assert coder.states() == ["executed", "denied", "denied"]


def test_doctor_knows_that_a_mistyped_setting_drops_the_hook(machine, claude, coder):
    without_claude = {"PATH": str(machine.folder / "nothing")}
    result = machine.run("doctor")
    assert (result.code, "ok    Claude Code: protected" in result.out) == (0, True), result
    assert "if it accepts that file" in machine.run("doctor", **without_claude).out
    assert claude.model.requests == []

    file = claude.folder / "settings.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"cleanupPeriodDays": "30"}))
    for variables in [{}, without_claude]:
        result = machine.run("doctor", **variables)
        assert result.code == 1
        assert "Claude Code: not protected" in result.out
        assert "cleanupPeriodDays" in result.out
    claude.start(TOUCH, options=UNASKED).result()
    assert ((machine.project / "made").exists(), coder.requests()) == (True, []), "Claude Code drops the hook"
