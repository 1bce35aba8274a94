"""The Python package, with a reviewer."""

import asyncio

import pytest

from support.model import Held, inspect, verdict
from twokey import AsyncClient, Call, Client, Denied, Evidence, Pending, Settings, Unanswered, guard

TIDY = Call("shell", {"command": "sh tidy.sh"}, evidence=[Evidence("tidy.sh", "echo tidy")])


@pytest.fixture(params=["sync", "async"])
def approve(request):
    def approve(call, **settings):
        if request.param == "sync":
            return Client(Settings(**settings)).approve(call)
        return asyncio.run(AsyncClient(Settings(**settings)).approve(call))

    return approve


def test_it_waits_for_the_reviewer(bench, approve, background):
    bench.replies.append(held := Held(verdict()))
    permit = background(approve, TIDY, unattended=True)
    held.wait()
    assert (bench.agent.states(), permit.done()) == (["reviewing"], False)
    held.release()
    permit.result(60)
    assert bench.agent.states() == ["consumed"]
    assert bench.turns[0].packet["files"][0]["content"] == "echo tidy"


def test_it_waits_on_for_a_person(bench, approve, background):
    bench.replies.append(verdict("defer"))
    permit = background(approve, TIDY)
    bench.admin.approve(bench.agent.request())
    permit.result(60)
    assert bench.agent.states() == ["consumed"]


def test_a_block_is_a_denial_with_the_reason(bench):
    bench.replies.append(verdict("block", reason="It deletes the backups."))
    with pytest.raises(Denied, match="It deletes the backups"):
        guard(tool="tidy")(lambda: pytest.fail("it ran"))()


def test_it_offers_no_workspace_files(bench, approve):
    bench.replies += [inspect("pass", "list.txt"), verdict()]
    with pytest.raises(Denied, match="inspection did not succeed"):
        approve(TIDY)
    assert bench.turns[0].packet["workspace_available"] is False


def test_giving_up_cancels_the_review(bench, approve):
    bench.replies.append(Held(verdict()))
    with pytest.raises(Unanswered):
        approve(TIDY, timeout_seconds=1)
    assert bench.agent.states() == ["cancelled"]


def test_a_call_under_review_can_be_resumed(bench):
    bench.replies.append(held := Held(verdict()))
    with pytest.raises(Pending, match="safety reviewer"):
        Client().approve(TIDY, resume_key="once")
    held.release()
    bench.agent.request("authorized")
    Client().approve(TIDY, resume_key="once")
    assert (bench.agent.states(), len(bench.turns)) == (["consumed"], 1)
