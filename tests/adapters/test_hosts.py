"""What holds in each of the real coding agents, with a scripted model on loopback."""

import shutil

import pytest

from support.claude_code import ClaudeCode
from support.codex import Codex
from support.gemini import Gemini
from support.server import binary


@pytest.fixture(params=[ClaudeCode, Codex, Gemini], ids=lambda driver: driver.name)
def untrusting(request, start_host):
    return start_host(request.param)


def test_what_is_remembered_passes_in_the_next_session(machine, untrusting, coder, admin):
    host = untrusting
    host.trust()
    machine.git("init")
    job = host.start(host.shell("touch first"))
    request = job.asks(coder)
    assert request["rememberable"]
    admin.approve(request, remember=True)
    job.result()

    job = host.start(host.shell("ls && touch second"), host.shell("touch third && rm first"))
    request = job.asks(coder)
    assert request["summary"] == "touch third && rm first"
    admin.deny(request)
    job.result()
    assert [(machine.project / name).exists() for name in ["first", "second", "third"]] == [True, True, False]
    assert coder.states() == ["executed", "executed", "denied"]
    assert [request["remembered"] for request in coder.requests()] == [False, True, False]
    assert len(coder.api("sessions/list")["items"]) == 2


def test_a_users_hook_and_a_projects_make_one_request(machine, untrusting, coder, admin, relay):
    host = untrusting
    host.install(TWOKEY_URL=relay.url)
    host.install("--project", TWOKEY_URL=relay.url)
    host.trust()
    job = host.start(*map(host.shell, ["ls", "ls", "touch made", "rm made"]))
    admin.approve(job.asks(coder))
    request = job.asks(coder)
    assert request["summary"] == "rm made"
    admin.deny(request, "Keep it")
    job.result()
    assert len(relay.seen["requests/create"]) == 8, "both hooks ran for each call"
    assert coder.states() == ["executed", "executed", "executed", "denied"]
    assert (machine.project / "made").exists()
    assert "Keep it" in host.model.heard[3]


def test_nothing_runs_once_the_program_is_gone(machine, untrusting, coder):
    host, program = untrusting, machine.folder / "twokey"
    shutil.copy(binary(), program)
    assert machine.spawn(str(program), "hook", "install", host.name).result().code == 0
    host.trust()
    program.unlink()
    options = {"options": ["--allowedTools", "Bash"]} if isinstance(host, ClaudeCode) else {}
    host.start(host.shell("touch made"), **options).result()
    assert len(host.model.heard) == 1
    assert ((machine.project / "made").exists(), coder.requests()) == (False, [])


def test_the_users_message_reaches_twokey(untrusting, coder):
    host = untrusting
    host.trust()
    host.start(host.shell("ls")).result()
    assert [request["given"] for request in coder.requests()] == [[]]
