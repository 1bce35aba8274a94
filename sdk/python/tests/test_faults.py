"""Outages, lost answers and callers that give up."""

import asyncio
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import twokey
from support.callers import Person
from support.relay import Reply, lose_answer
from support.server import environment, eventually
from twokey import AsyncClient, Call, Client, Unavailable

MAIL = Call("mail.send", {"to": "team@example.com"})
LOOKUP = Call("lookup")


def test_a_wait_rides_out_a_restart(run, ran, own_server, background, caplog):
    caplog.set_level("INFO", "twokey")
    admin = Person(own_server, "admin")
    agent = admin.agent()
    # With no time to retry a create, only the request's deadline can keep the wait going.
    result = background(run, MAIL, url=own_server.url, key=agent.key, retry_seconds=0)
    eventually(lambda: "Waiting for approval" in caplog.text, "the wait")
    own_server.kill()
    own_server.start()
    admin.approve(agent.request())
    assert result.result(60) == "done"
    assert (len(ran), agent.states()) == (1, ["executed"])


def test_an_outage_past_the_deadline_fails_closed(run, ran, relay):
    relay.faults["requests/wait"] += [lambda _: None] * 100
    with pytest.raises(Unavailable, match="unreachable"):
        run(MAIL, ttl_seconds=1)
    assert not ran


def test_a_lost_automatic_allow_is_granted_again(run, ran, agent, relay):
    relay.faults["requests/create"].append(lose_answer)
    assert run(LOOKUP) == "done"
    assert (len(ran), agent.states()) == (1, ["executed"])


def test_every_answer_can_be_lost_once(run, ran, agent, admin, relay, background):
    verbs = ["create", "wait", "consume", "complete"]
    for verb in verbs:
        relay.faults[f"requests/{verb}"].append(lose_answer)
    result = background(run, MAIL)
    eventually(lambda: relay.seen["requests/wait"], "the wait")
    admin.approve(agent.request())
    assert result.result(60) == "done"
    assert [len(relay.seen[f"requests/{verb}"]) for verb in verbs] == [2, 2, 2, 2]
    assert (len(ran), agent.states()) == (1, ["executed"])


def test_overload_is_retried_no_sooner_than_asked(agent, relay, monkeypatch):
    pauses = []
    monkeypatch.setattr("twokey._transport.time", type("Clock", (), {"sleep": pauses.append}))
    relay.faults["requests/create"] += [lambda _: Reply(503), lambda _: Reply(429, headers={"Retry-After": "3"})]
    assert Client(twokey.Settings(retry_seconds=60)).run(LOOKUP, lambda: "done") == "done"
    assert 0 < pauses[0] < pauses[1] == 3


def test_a_retry_after_beyond_the_limit_ends_the_try(run, relay):
    relay.faults["requests/create"].append(lambda _: Reply(429, headers={"Retry-After": "3600"}))
    with pytest.raises(Unavailable, match="429"):
        run(LOOKUP)
    assert len(relay.seen["requests/create"]) == 1


def test_a_stopped_server_fails_closed(run, ran, relay):
    relay.close()
    with pytest.raises(Unavailable, match=r"unreachable.*Do not run"):
        run(LOOKUP, retry_seconds=0.2)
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
def test_misconfiguration_fails_closed(run, ran, agent, monkeypatch, name, value, cause):
    monkeypatch.setenv(name, value)
    with pytest.raises(Unavailable, match=cause):
        run(LOOKUP)
    assert not ran


@pytest.mark.parametrize(
    "garble", [lambda body: body | {"state": "blessed", "outcome": "fine"}, lambda _: {"outcome": "granted"}, str]
)
def test_an_answer_that_is_not_understood_fails_closed(run, ran, agent, relay, garble):
    relay.faults["requests/create"].append(lambda forward: Reply(200, garble(forward().body)))
    with pytest.raises(Unavailable):
        run(MAIL)
    assert (ran, agent.states()) == ([], ["cancelled"])


def test_a_create_that_is_never_answered_is_cancelled(run, agent, relay):
    relay.faults["requests/create"].append(lose_answer)
    with pytest.raises(Unavailable):
        run(MAIL, retry_seconds=0)
    assert agent.states() == ["cancelled"]


def test_cancelling_the_task_cancels_the_request(agent, relay):
    async def give_up():
        task = asyncio.create_task(AsyncClient().approve(MAIL))
        await asyncio.to_thread(eventually, lambda: relay.seen["requests/wait"], "the wait")
        # As a cancel scope does, again at every chance.
        while task.cancel():  # noqa: ASYNC110
            await asyncio.sleep(0)
        return task.cancelled()

    assert asyncio.run(give_up())
    assert agent.request("cancelled")["reason_code"] == "request_cancelled"


@pytest.mark.parametrize(
    ("call", "held", "end"), [(MAIL, "pending_approval", "cancelled"), (LOOKUP, "consumed", "failed")]
)
def test_cancelling_before_the_create_is_answered_closes_the_request(agent, relay, call, held, end):
    release = threading.Event()
    relay.faults["requests/create"].append(lambda forward: (forward(), release.wait(60))[0])

    async def give_up():
        task = asyncio.create_task(AsyncClient().approve(call))
        await asyncio.to_thread(agent.request, held)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(give_up())
    release.set()
    assert agent.states() == [end]


def test_ctrl_c_cancels_the_request(agent):
    # A run started in the background inherits an ignored SIGINT.
    program = "import signal, twokey; signal.signal(2, signal.default_int_handler)"
    program += "; twokey.Client().run(twokey.Call('mail.send'), lambda: print('ran'))"
    variables = environment(**agent.variables, PYTHONPATH=str(Path(twokey.__file__).parents[1]))
    child = subprocess.Popen([sys.executable, "-c", program], env=variables, stdout=-1, stderr=-1, text=True)
    try:
        agent.request()
        child.send_signal(signal.SIGINT)
        out, errors = child.communicate(timeout=60)
    finally:
        child.kill()
    assert "KeyboardInterrupt" in errors
    assert (out, agent.states()) == ("", ["cancelled"])


def test_a_failed_report_does_not_fail_the_call(run, agent, relay, caplog):
    relay.faults["requests/complete"].append(lambda _: Reply(503))
    assert run(LOOKUP, retry_seconds=0) == "done"
    assert agent.states() == ["consumed"]
    assert "Could not report" in caplog.text
