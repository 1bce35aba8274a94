"""Approvers' comments, through the client and a guarded function. Each adapter's file has its own."""

import pytest

from support.callers import TWO_PEOPLE
from twokey import Call, Comment, Conversation, Pending

MAIL = Call("mail.send", {"to": "team@example.com"})
NOTE = 'Twokey: admin approved this call, and wrote: "Only this once"'


def test_the_permit_has_the_comment(package, agent, admin, background):
    result = background(package.approve, MAIL)
    admin.approve(agent.request(), comment="Only this once")
    assert (result.result(60).comments, result.result().note) == ((Comment("admin", "Only this once"),), NOTE)


def test_without_a_comment_there_is_no_note(package, agent, admin, background):
    result = background(package.approve, MAIL)
    admin.approve(agent.request())
    permits = [result.result(60), package.approve(Call("lookup"))]
    assert [(permit.comments, permit.note) for permit in permits] == [((), None)] * 2


def test_every_approval_that_counts_has_its_line(package, agent, admin, operator, background):
    admin.grant(agent.id, "mail.send", **TWO_PEOPLE, after_dual_control="agent")
    leaver = admin.person()
    result = background(package.approve, MAIL)
    request = leaver.approve(agent.request(), comment="Void")
    admin.api("users/disable", user_id=request["votes"][0]["user_id"])
    admin.approve(request, comment="Only this once")
    operator.approve(request, comment="Agreed")
    second = f'Twokey: {operator.username} approved this call, and wrote: "Agreed"'
    assert result.result(60).note == f"{NOTE}\n{second}"


def test_an_editors_comment_is_said_once(package, agent, admin, background):
    result = background(package.approve, MAIL, check_edit=dict)
    admin.approve(agent.request(), arguments={"to": "boss@example.com"}, comment="Only this once")
    permit = result.result(60)
    assert (permit.comments, permit.note.count("Only this once")) == ((), 1)


def test_the_comment_on_a_batch_comes_too(package, agent, admin, operator):
    agent.api("sessions/signal", session="chat", kind="prompt_injection", severity="medium")
    call = {"tool": "lookup", "arguments": {}, "mutation_verb": "CALL"}
    batch = agent.api("requests/batch", session="chat", requests=[{"call": call, "idempotency_key": "key"}])
    with pytest.raises(Pending):
        package.approve(Call("lookup"), Conversation("chat"), resume_key="key")
    operator.api("batches/vote", id=batch["id"], batch_hash=batch["batch_hash"], decision="approve", comment="Go")
    permit = package.approve(Call("lookup"), Conversation("chat"), resume_key="key")
    assert permit.comments == (Comment(operator.username, "Go"),)


@pytest.mark.parametrize("accepts_edits", [False, True])
def test_a_guarded_functions_result_is_untouched(package, agent, admin, background, accepts_edits):
    divide = package.guard(lambda by: 6 // by, tool="divide", accepts_edits=accepts_edits)
    result = background(divide, by=2)
    admin.approve(agent.request(), comment="Only this once")
    assert result.result(60) == 3
    assert NOTE in package.log

    result = background(divide, by=0)
    admin.approve(agent.request(), comment="Only this once")
    assert result.exception(60).__notes__ == [NOTE]
