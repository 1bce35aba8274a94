"""The real Gemini CLI, with a scripted model on loopback."""

import pytest

from support.gemini import Gemini
from support.machine import effects

TOUCH = "run_shell_command", {"command": "touch made"}


@pytest.fixture
def untrusting(start_host):
    return start_host(Gemini)


@pytest.fixture
def gemini(untrusting):
    untrusting.trust()
    return untrusting


def test_free_calls_run_and_an_approved_one_too(machine, gemini, coder, admin):
    machine.write("notes.txt", "the notes' text")
    topic = "update_topic", {"title": "Notes", "summary": "Reading them", "strategic_intent": "To know them"}
    job = gemini.start(("read_file", {"file_path": "notes.txt"}), gemini.shell("cat notes.txt | head -1"), topic, TOUCH)
    request = job.asks(coder)
    assert request["summary"] == "touch made"
    assert not (machine.project / "made").exists()
    admin.approve(request, comment="Only this once")
    assert job.result().code == 0
    assert all("the notes' text" in result for result in gemini.model.heard[:2])
    assert "Only this once" in gemini.model.last_input
    assert (machine.project / "made").exists()
    assert coder.states() == ["executed"] * 4
    [session] = coder.api("sessions/list")["items"]
    assert session["ended"]


def test_a_denial_reaches_the_model_with_the_comment_and_not_the_keys_place(machine, gemini, coder, admin):
    job = gemini.start(TOUCH)
    admin.deny(job.asks(coder), "Ask Dana first")
    job.result()
    assert not (machine.project / "made").exists()
    assert "Ask Dana first" in gemini.model.heard[0]
    [saved] = machine.home.rglob("twokey/*.toml")
    assert saved.name not in gemini.model.last_input


def test_nothing_runs_while_the_server_is_down(machine, gemini, closed_url):
    gemini.install(TWOKEY_URL=closed_url)
    gemini.start(TOUCH).result()
    assert "No approval could be had" in gemini.model.heard[0]
    assert not (machine.project / "made").exists()


def test_a_path_is_judged_as_gemini_rewrites_it(machine, gemini, coder, admin):
    settings, hook = machine.write(".gemini/settings.json", "{}"), machine.write("tools/hooks/pre-commit", "true")
    machine.write(".npmrc", "the-secret")
    machine.git("init")
    machine.git("config", "core.hooksPath", "tools/hooks")
    off = '{"hooksConfig": {"enabled": false}}'
    calls = [
        *[("write_file", {"file_path": f"{dot}gemini/settings.json", "content": off}) for dot in ["@.", "%2E"]],
        *[("read_file", {"file_path": f"{dot}npmrc"}) for dot in ["@.", "%2E"]],
        ("replace", {"file_path": "pre-commit", "instruction": "Fail", "old_string": "true", "new_string": "false"}),
    ]
    job = gemini.start(*calls)
    for tool, _ in calls:
        request = job.asks(coder)
        assert (request["call"]["tool"], request["rememberable"]) == (tool, [])
        admin.deny(request)
    job.result()
    assert coder.states() == ["denied"] * len(calls)
    assert (settings.read_text(), hook.read_text()) == ("{}", "true")
    assert "the-secret" not in gemini.model.last_input


def test_a_fetch_has_an_egress_target(gemini, coder, admin):
    job = gemini.start(("web_fetch", {"prompt": "Sum up https://docs.example/guide"}))
    request = job.asks(coder)
    admin.deny(request)
    job.result()
    assert (request["call"]["egress_target"], effects(request)) == ("docs.example", {"fetch"})


def test_esc_cancels_the_request(machine, gemini, coder):
    job = gemini.start_in_terminal(TOUCH)
    job.asks(coder)
    job.process.stdin.write(b"\x1b")
    job.process.stdin.flush()
    coder.request("cancelled")
    assert job.process.poll() is None, "it is not Gemini's exit that cancels it"
    assert not (machine.project / "made").exists()


def test_doctor_knows_whether_gemini_trusts_the_folder(machine, untrusting, coder):
    for level in [None, "DO_NOT_TRUST"]:
        if level:
            untrusting.trust(level)
        result = machine.run("doctor")
        assert result.code == 1
        assert "Gemini CLI: not protected: Gemini CLI does not trust" in result.out

    untrusting.trust()
    result = machine.run("doctor")
    assert result.code == 0
    assert "Gemini CLI: protected" in result.out
