"""`twokey exec`."""

import hashlib
import os
import pty
import select
import signal
import subprocess
import threading

import pytest

from support.callers import Person
from support.machine import Result
from support.relay import Reply, lose_answer
from support.server import binary, eventually, freeze

FREELY = ["exec", "--tool", "lookup", "--"]
MARK = ["sh", "-c", "echo ran >> mark"]


def runs(machine):
    mark = machine.project / "mark"
    return len(mark.read_text().split()) if mark.exists() else 0


def test_an_approved_command_runs_once_and_is_reported(machine, agent, admin):
    job = machine.start("exec", "--summary", "Leave a mark", "--ttl", "600", "--", *MARK)
    request = job.asks(agent)
    job.says(request["url"])
    assert (request["summary"], request["call"]["tool"]) == ("Leave a mark", "exec")
    assert request["call"]["arguments"] == {"command": MARK, "cwd": str(machine.project)}
    assert " left" in job.err
    assert runs(machine) == 0
    admin.approve(request)
    assert (job.result().code, job.out, runs(machine), agent.states()) == (0, "", 1, ["executed"])


def test_the_call_is_described(machine, agent):
    assert machine.run(*FREELY, "echo", "two words").code == 0
    [request] = agent.requests()
    assert request["summary"] == "echo 'two words'"
    assert request["call"]["mutation_verb"] == "EXEC"


def test_streams_and_the_exit_code_pass_through(machine, agent):
    data = bytes(range(256)) * 2000
    result = machine.run(*FREELY, "sh", "-c", "cat; echo oops >&2; exit 42", stdin=data)
    assert result == Result(42, data.decode(errors="surrogateescape"), "oops\n")
    assert agent.states() == ["failed"]


@pytest.mark.parametrize(("options", "code"), [([], 78), (["--pass-key"], 0)])
def test_the_command_can_ask_as_the_agent_only_if_it_is_passed_the_key(machine, agent, options, code):
    assert machine.run("exec", *options, *FREELY[1:], binary(), *FREELY, "true").code == code
    assert len(agent.requests()) == (2 if options else 1)


def test_the_command_gets_all_of_the_environment_but_the_key(machine):
    printed = machine.run(*FREELY, "env", OWN="kept").out.splitlines()
    assert {line.partition("=")[0] for line in printed} == {*machine.variables, "OWN"} - {"TWOKEY_KEY"}


def test_arguments_are_not_read_by_a_shell_or_as_options(machine):
    words = ["$HOME", "*", "", "--help", "a b"]
    assert machine.run(*FREELY, "printf", "[%s]", *words).out == "[$HOME][*][][--help][a b]"


@pytest.mark.parametrize(
    ("command", "code"), [(["./missing"], 127), (["./plain"], 126), (["sh", "-c", "kill -9 $$"], 137)]
)
def test_exit_codes_are_a_shells(machine, agent, command, code):
    machine.write("plain", "text")
    assert (machine.run(*FREELY, *command).code, agent.states()) == (code, ["failed"])


@pytest.fixture(autouse=True)
def hangups_are_heard():
    """Under `nohup`, children would inherit the ignored signal. They do not inherit a handler."""
    before = signal.getsignal(signal.SIGHUP)
    if before == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)
    yield
    signal.signal(signal.SIGHUP, before)


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "USR1"])
def test_signals_reach_the_command(machine, agent, name):
    job = machine.start(*FREELY, "sh", "-c", f"trap 'exit 9' {name}; echo ready; while :; do sleep 0.02; done")
    job.says("ready")
    job.process.send_signal(signal.Signals[f"SIG{name}"])
    assert (job.result().code, agent.states()) == (9, ["failed"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_giving_up_cancels_the_request(machine, agent, number):
    job = machine.start("exec", *MARK)
    job.says(job.asks(agent)["url"])
    job.process.send_signal(number)
    assert (job.result().code, runs(machine), agent.states()) == (128 + number, 0, ["cancelled"])


def test_under_nohup_a_hangup_stops_neither_the_wait_nor_the_command(machine, agent, admin):
    job = machine.spawn("nohup", binary(), "exec", "sh", "-c", "kill -HUP $$; echo ran >> mark")
    request = job.asks(agent)
    job.process.send_signal(signal.SIGHUP)
    admin.approve(request)
    assert (job.result().code, runs(machine), agent.states()) == (0, 1, ["executed"])


def test_giving_up_before_the_create_is_answered_cancels_too(machine, agent, relay):
    released = threading.Event()

    def hold_answer(forward):
        forward()
        released.wait(60)

    relay.faults["requests/create"].append(hold_answer)
    job = machine.start("exec", *MARK, TWOKEY_URL=relay.url)
    job.asks(agent)
    job.process.terminate()
    assert (job.result().code, agent.states()) == (143, ["cancelled"])
    released.set()


def test_a_terminal_shows_a_countdown(machine):
    ours, theirs = pty.openpty()
    command, shown = [binary(), "exec", "--ttl", "600", *MARK], b""
    variables = machine.variables | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=machine.project, env=variables, stderr=theirs) as process:
        try:
            while shown.count(b" left") < 3:
                assert select.select([ours], [], [], 30)[0], shown
                shown += os.read(ours, 4096)
        finally:
            process.terminate()
            os.close(ours)
            os.close(theirs)


def test_a_denial_carries_the_comment(machine, agent, admin):
    job = machine.start("exec", *MARK)
    admin.deny(job.asks(agent), "Not on a Friday")
    assert (job.result().code, job.out, runs(machine)) == (77, "", 0)
    assert "Not on a Friday" in job.err


def test_nobody_answering_has_its_own_code(machine, agent):
    result = machine.run("exec", "--ttl", "1", *MARK)
    assert (result.code, runs(machine), agent.states()) == (75, 0, ["expired"])
    assert "Nobody answered" in result.err


def test_a_call_handed_to_a_person_is_not_run_and_stays_open(machine, agent, admin, operator):
    job = machine.start("exec", "--tool", "wire", *MARK)
    request = job.asks(agent)
    admin.approve(request)
    operator.approve(request)
    assert (job.result().code, runs(machine), agent.states()) == (76, 0, ["approved_for_manual_execution"])


def test_an_unreachable_server_has_its_own_code(machine, closed_url):
    assert (machine.run(*FREELY, *MARK, TWOKEY_URL=closed_url).code, runs(machine)) == (69, 0)


@pytest.mark.parametrize(
    "variables", [{"TWOKEY_KEY": ""}, {"TWOKEY_KEY": "wrong"}, {"TWOKEY_URL": "nonsense"}, {"TWOKEY_ENVIRONMENT": "?"}]
)
def test_a_mistake_in_the_settings_has_its_own_code(machine, variables):
    assert (machine.run(*FREELY, *MARK, **variables).code, runs(machine)) == (78, 0)


@pytest.mark.parametrize(
    "command", [["./bin/deploy"], ["sh", "bin/deploy"], ["sh", "-c", "cd bin && ./deploy"], ["deploy"]], ids=" ".join
)
def test_a_script_changed_after_approval_does_not_run(machine, agent, admin, command):
    script = machine.write("bin/deploy", "#!/bin/sh\ntrue\n")
    script.chmod(0o755)
    job = machine.start("exec", *command, PATH=f"{script.parent}:{os.environ['PATH']}")
    request = job.asks(agent)
    assert request["call"]["arguments"]["scripts"] == {str(script): hashlib.sha256(script.read_bytes()).hexdigest()}
    # Stopped, it cannot consume between the approval and the change.
    freeze(job.process)
    admin.approve(request)
    script.write_text(f"#!/bin/sh\necho ran >> {machine.project}/mark\n")
    job.process.send_signal(signal.SIGCONT)
    assert (job.result().code, runs(machine), agent.states()) == (77, 0, ["cancelled"])
    assert "has changed" in job.err


@pytest.mark.parametrize("name", ["my deploy.sh", "deploy(1).sh", "env=prod/deploy.sh"])
def test_a_script_is_bound_whatever_its_name(machine, agent, name):
    script = machine.write(name, "true")
    assert list(machine.start("exec", "sh", name).asks(agent)["call"]["arguments"]["scripts"]) == [str(script)]


def test_a_script_that_appears_while_waiting_does_not_run(machine, agent, admin):
    job = machine.start("exec", "sh", "late.sh")
    request = job.asks(agent)
    machine.write("late.sh", "echo ran >> mark")
    admin.approve(request)
    assert (job.result().code, runs(machine)) == (77, 0)


def test_a_wait_rides_out_a_restart(machine, own_server):
    admin = Person(own_server, "admin")
    agent = machine.use(admin.agent())
    job = machine.start("exec", *MARK)
    job.says(job.asks(agent)["url"])
    own_server.kill()
    own_server.start()
    admin.approve(agent.request())
    assert (job.result().code, runs(machine), agent.states()) == (0, 1, ["executed"])


def test_every_answer_can_be_lost_once(machine, agent, admin, relay):
    operations = [f"requests/{verb}" for verb in ["create", "wait", "consume", "complete"]]
    for operation in operations:
        relay.faults[operation].append(lose_answer)
    job = machine.start("exec", *MARK, TWOKEY_URL=relay.url)
    eventually(lambda: relay.seen["requests/wait"], "the wait")
    admin.approve(agent.request())
    assert (job.result().code, runs(machine), agent.states()) == (0, 1, ["executed"])
    assert [len(relay.seen[operation]) for operation in operations] == [2, 2, 2, 2]


def test_a_lost_automatic_allow_is_granted_again(machine, agent, relay):
    relay.faults["requests/create"].append(lose_answer)
    assert machine.run(*FREELY, *MARK, TWOKEY_URL=relay.url).code == 0
    assert (runs(machine), agent.states()) == (1, ["executed"])


def test_overload_is_retried(machine, relay):
    relay.faults["requests/create"] += [lambda _: Reply(503), lambda _: Reply(502, "Bad gateway")]
    assert (machine.run(*FREELY, *MARK, TWOKEY_URL=relay.url).code, runs(machine)) == (0, 1)


def test_a_retry_after_beyond_its_patience_ends_the_try(machine, relay):
    relay.faults["requests/create"].append(lambda _: Reply(429, headers={"Retry-After": "3600"}))
    assert (machine.run(*FREELY, *MARK, TWOKEY_URL=relay.url).code, runs(machine)) == (69, 0)


def test_an_allowance_covers_the_session_only(machine, agent, admin):
    job = machine.start("exec", *MARK, TWOKEY_SESSION="job-1")
    admin.approve(job.asks(agent), allow_session={"minutes": 5})
    assert job.result().code == 0
    assert machine.run("exec", "--session", "job-1", *MARK).code == 0
    machine.start("exec", "--session", "job-2", *MARK).asks(agent)
    assert runs(machine) == 2
