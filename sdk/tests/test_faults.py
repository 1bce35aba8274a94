"""Outages, lost answers and callers that give up."""

import signal
import subprocess
import threading

import pytest

from support.callers import Person
from support.relay import Reply, lose_answer
from support.server import environment, eventually
from twokey import Call, Unavailable

MAIL = Call("mail.send", {"to": "team@example.com"})
LOOKUP = Call("lookup")
# A blocking call can be given up only with Ctrl+C.
abortable = pytest.mark.parametrize("package", ["python-async", "typescript"], indirect=True)


def test_a_wait_rides_out_a_restart(package, ran, own_server, background):
    admin = Person(own_server, "admin")
    agent = admin.agent()
    # With no time to retry a create, only the request's deadline can keep the wait going.
    result = background(package.run, MAIL, url=own_server.url, key=agent.key, retry_seconds=0)
    eventually(lambda: "Waiting for approval" in package.log, "the wait")
    own_server.kill()
    own_server.start()
    admin.approve(agent.request())
    assert result.result(60) == "done"
    assert (len(ran), agent.states()) == (1, ["executed"])


def test_an_outage_past_the_deadline_fails_closed(package, ran, relay):
    relay.faults["requests/wait"] += [lambda _: None] * 100
    with pytest.raises(Unavailable, match="unreachable"):
        package.run(MAIL, ttl_seconds=1)
    assert not ran


def test_a_lost_automatic_allow_is_granted_again(package, ran, agent, relay):
    relay.faults["requests/create"].append(lose_answer)
    assert package.run(LOOKUP) == "done"
    assert (len(ran), agent.states()) == (1, ["executed"])


def test_every_answer_can_be_lost_once(package, ran, agent, admin, relay, background):
    verbs = ["create", "wait", "consume", "complete"]
    for verb in verbs:
        relay.faults[f"requests/{verb}"].append(lose_answer)
    result = background(package.run, MAIL)
    eventually(lambda: relay.seen["requests/wait"], "the wait")
    admin.approve(agent.request())
    assert result.result(60) == "done"
    assert [len(relay.seen[f"requests/{verb}"]) for verb in verbs] == [2, 2, 2, 2]
    assert (len(ran), agent.states()) == (1, ["executed"])


def test_a_stopped_server_fails_closed(package, ran, relay):
    relay.close()
    with pytest.raises(Unavailable, match=r"unreachable.*Do not run"):
        package.run(LOOKUP, retry_seconds=0.2)
    assert not ran


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("TWOKEY_KEY", "", "not set"),
        ("TWOKEY_KEY", "wrong", "401"),
        ("TWOKEY_KEY", "two\nlines", "not a key"),
        ("TWOKEY_URL", "nonsense", "must start with"),
        ("TWOKEY_URL", "http://127.0.0.1:port", "bad URL"),
    ],
)
def test_misconfiguration_fails_closed(package, ran, agent, monkeypatch, name, value, cause):
    monkeypatch.setenv(name, value)
    with pytest.raises(Unavailable, match=cause):
        package.run(LOOKUP)
    assert not ran


@pytest.mark.parametrize(
    "garble", [lambda body: body | {"state": "blessed", "outcome": "fine"}, lambda _: {"outcome": "granted"}, str]
)
def test_an_answer_that_is_not_understood_fails_closed(package, ran, agent, relay, garble):
    relay.faults["requests/create"].append(lambda forward: Reply(200, garble(forward().body)))
    with pytest.raises(Unavailable):
        package.run(MAIL)
    assert (ran, agent.states()) == ([], ["cancelled"])


def test_a_create_that_is_never_answered_is_cancelled(package, agent, relay):
    relay.faults["requests/create"].append(lose_answer)
    with pytest.raises(Unavailable):
        package.run(MAIL, retry_seconds=0)
    assert agent.states() == ["cancelled"]


def test_a_failed_report_does_not_fail_the_call(package, agent, relay):
    relay.faults["requests/complete"].append(lambda _: Reply(503))
    assert package.run(LOOKUP, retry_seconds=0) == "done"
    assert agent.states() == ["consumed"]
    assert "Could not report" in package.log


def test_overload_is_retried(package, agent, relay):
    relay.faults["requests/create"] += [lambda _: Reply(503), lambda _: Reply(429, headers={"Retry-After": "0"})]
    assert package.run(LOOKUP, retry_seconds=60) == "done"
    assert (len(relay.seen["requests/create"]), agent.states()) == (3, ["executed"])


@pytest.mark.parametrize("when", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_retry_after_beyond_the_limit_ends_the_try(package, relay, when):
    relay.faults["requests/create"].append(lambda _: Reply(429, headers={"Retry-After": when}))
    with pytest.raises(Unavailable, match="429"):
        package.run(LOOKUP)
    assert len(relay.seen["requests/create"]) == 1


def test_a_redirect_is_not_followed(package, ran, relay):
    relay.faults["requests/create"].append(lambda _: Reply(307, headers={"Location": "/api/v1/elsewhere"}))
    with pytest.raises(Unavailable, match="307"):
        package.run(LOOKUP)
    assert (ran, relay.seen["elsewhere"]) == ([], [])


@abortable
def test_giving_up_cancels_the_request(package, ran, agent, relay, background):
    result = background(package.run, MAIL)
    eventually(lambda: relay.seen["requests/wait"], "the wait")
    package.abort()
    assert isinstance(result.exception(60), package.aborted)
    assert (ran, agent.states()) == ([], ["cancelled"])


@abortable
@pytest.mark.parametrize(
    ("call", "verb", "held", "end"),
    [
        (MAIL, "create", "pending_approval", "cancelled"),
        (LOOKUP, "create", "consumed", "failed"),
        (MAIL, "consume", "consumed", "failed"),
    ],
)
def test_giving_up_before_an_answer_closes_the_request(
    package, ran, agent, admin, relay, background, call, verb, held, end
):
    release = threading.Event()
    relay.faults[f"requests/{verb}"].append(lambda forward: (forward(), release.wait(60))[0])
    result = background(package.run, call)
    if verb == "consume":
        admin.approve(agent.request())
    agent.request(held)
    package.abort()
    assert isinstance(result.exception(60), package.aborted)
    release.set()
    assert (ran, agent.states()) == ([], [end])


@pytest.mark.parametrize("package", ["python", "typescript"], indirect=True)
def test_ctrl_c_cancels_the_request_and_ends_the_program(package, agent):
    child = subprocess.Popen(
        package.waiting_program, env=environment(**agent.variables), stdout=-1, stderr=-1, text=True
    )
    try:
        agent.request()
        child.send_signal(signal.SIGINT)
        out, _ = child.communicate(timeout=60)
    finally:
        child.kill()
    assert (child.returncode, out, agent.states()) == (-signal.SIGINT, "", ["cancelled"])


def test_an_empty_key_is_not_replaced_by_the_environments(package, ran, agent):
    with pytest.raises(Unavailable, match="given is empty"):
        package.run(LOOKUP, key="")
    assert not ran
