"""What follows from a review, and what a review can never do."""

import pytest

from support.callers import ASK, FREE
from support.model import Held, inspect, opinion, verdict
from support.relay import Reply
from support.review import COMPLETE, DECIDE, INCOMPLETE, REVIEWABLE, Bench, fault, standing
from support.server import eventually

PENDING = ("pending_approval", "approval_required")
ALLOWED = ("authorized", "review_allowed")
BROKEN = inspect("raise ValueError")

# Where two rows of the manual's table apply, the name says which wins.
ROWS = {
    "error": (COMPLETE, [Reply(500)], "deny", "review_error"),
    "malformed": (COMPLETE, [verdict("maybe")], "deny", "review_error"),
    "error before uninspected": (INCOMPLETE, [Reply(500)], "deny", "review_error"),
    "error before failed inspection": (COMPLETE, [BROKEN, Reply(500)], "deny", "review_error"),
    "uninspected": (REVIEWABLE, [verdict()], "deny", "missing_evidence_uninspected"),
    "uninspected before gap": (INCOMPLETE, [verdict()], "deny", "missing_evidence_uninspected"),
    "uninspected before defer": (REVIEWABLE, [verdict("defer")], "deny", "missing_evidence_uninspected"),
    "uninspected before block": (REVIEWABLE, [verdict("block")], "deny", "missing_evidence_uninspected"),
    "repeated": (COMPLETE, [inspect(), inspect()], "deny", "inspection_repeated"),
    "repeated before failed inspection": (COMPLETE, [BROKEN, inspect()], "deny", "inspection_repeated"),
    "failed inspection": (COMPLETE, [BROKEN, verdict()], "deny", "inspection_incomplete"),
    "failed inspection before gap": (INCOMPLETE, [BROKEN, verdict()], "deny", "inspection_incomplete"),
    "failed inspection before defer": (COMPLETE, [BROKEN, verdict("defer")], "deny", "inspection_incomplete"),
    "block despite failed inspection": (COMPLETE, [BROKEN, verdict("block")], "deny", "review_blocked"),
    "gap": (INCOMPLETE, [inspect(), verdict()], "to_a_person", "incomplete_evidence"),
    "gap before unsure": (INCOMPLETE, [inspect(), verdict(confidence=0.1)], "to_a_person", "incomplete_evidence"),
    "block despite gap": (INCOMPLETE, [inspect(), verdict("block")], "deny", "review_blocked"),
    "defer": (COMPLETE, [verdict("defer")], "to_a_person", "approval_unavailable"),
    "defer before unsure": (COMPLETE, [verdict("defer", confidence=0.1)], "to_a_person", "approval_unavailable"),
    "unsure allow": (COMPLETE, [verdict(confidence=0.749)], "to_a_person", "low_confidence"),
    "unsure block": (COMPLETE, [verdict("block", confidence=0)], "to_a_person", "low_confidence"),
    "unsure before high risk": (COMPLETE, [verdict(risk="high", confidence=0.5)], "to_a_person", "low_confidence"),
    "high risk": (COMPLETE, [verdict(risk="high")], "to_a_person", "approval_unavailable"),
    "critical risk": (COMPLETE, [verdict(risk="critical")], "to_a_person", "approval_unavailable"),
    "block": (COMPLETE, [verdict("block", confidence=0.75)], "deny", "review_blocked"),
    "allow": (COMPLETE, [verdict(risk="medium", confidence=0.75)], "allow", None),
    "allow after inspection": (REVIEWABLE, [inspect(), verdict(confidence=1)], "allow", None),
}


@pytest.mark.parametrize(("command", "replies", "result", "code"), ROWS.values(), ids=ROWS)
def test_each_outcome_with_and_without_a_person(bench, command, replies, result, code):
    for unattended in [False, True]:
        result = "deny" if unattended and result == "to_a_person" else result
        request = bench.review(*replies, command=command, unattended=unattended)
        assert request["review"]["ruling"] == {"result": result} | ({"reason_code": code} if code else {})
        assert standing(request) == {"allow": ALLOWED, "to_a_person": PENDING, "deny": ("denied", code)}[result]
        assert bench.consume(request) == {"allow": "granted", "to_a_person": "pending", "deny": "denied"}[result]
    assert len(bench.turns) == 2 * len(replies)


@pytest.mark.parametrize("unattended", [False, True])
def test_without_a_model_it_denies(admin, model, unattended):
    request = Bench(admin, model).review(unattended=unattended)
    assert (standing(request), fault(request)) == (("denied", "review_unavailable"), "no_model")


def test_nothing_settles_a_request_under_review(bench):
    request, held = bench.hold(verdict(), consume=True)
    assert (standing(request), request["outcome"]) == (("reviewing", "under_review"), "pending")
    assert bench.consume(request) == "pending"
    with pytest.raises(AssertionError, match="still looking"):
        bench.admin.approve(request)
    held.release()
    request = bench.agent.api("requests/wait", id=request["id"])
    assert (standing(request), request["review"]["stood_in"], request["votes"]) == (ALLOWED, True, [])
    assert [bench.consume(request), bench.consume(request)] == ["granted", "already_consumed"]


def test_a_block_tells_the_agent_why(bench):
    assert "It empties the database." in bench.review(verdict("block", reason="It empties the database."))["reason"]


def test_a_person_decides_what_was_deferred(bench):
    request = bench.admin.approve(bench.review(verdict("defer")))
    assert (standing(request), request["review"]["stood_in"]) == (("authorized", "approval_granted"), False)


@pytest.mark.parametrize("reply", [verdict(), verdict("block"), Reply(500)], ids=["allow", "block", "error"])
def test_advice_decides_nothing(bench, reply):
    request, held = bench.hold(reply, tool="advised")
    assert standing(request) == PENDING
    held.release()
    request = bench.finished(request)
    assert (standing(request), request["review"]["mode"], request["review"]["stood_in"]) == (PENDING, "advise", False)
    assert bench.consume(bench.admin.approve(request)) == "granted"


def test_a_person_need_not_wait_for_advice(bench):
    request, _ = bench.hold(verdict("block"), tool="advised")
    bench.admin.approve(request)
    assert fault(bench.finished(request)) == "overtaken"
    assert bench.consume(request) == "granted"


def rule(bench, effect):
    bench.admin.api("rules/create", name=f"rule-{bench.agent.id}", agent_id=bench.agent.id, when="true", effect=effect)


@pytest.fixture(params=["dual control", "group", "rule", "escalation"])
def demand(request, bench):
    """The fields of a request that needs people, whatever the reviewer says."""
    if request.param == "group":
        group = bench.admin.api("groups/create", name=f"g{bench.agent.id[-12:]}", members=["admin"])["name"]
        bench.admin.grant(bench.agent.id, "shell", review="decide", approvers={"group": group})
    if request.param == "rule":
        rule(bench, "require_approval")
    if request.param == "escalation":
        bench.escalate("chat")
    return {"tool": "wire" if request.param == "dual control" else "shell", "session": "chat", "turn": "1"}


def test_an_allow_never_replaces_a_demand_for_people(bench, demand):
    request = bench.review(verdict(), **demand)
    assert request["review"]["case"]["answer"] == {"verdict": opinion()}
    assert (standing(request), request["approvals"], request["review"]["stood_in"]) == (PENDING, 0, False)
    assert bench.consume(request) == "pending"
    approved = bench.admin.approve(request)
    assert approved["state"] == ("pending_approval" if demand["tool"] == "wire" else "authorized")


def test_a_block_denies_even_where_people_are_needed(bench, demand):
    assert standing(bench.review(verdict("block"), **demand)) == ("denied", "review_blocked")


def test_an_unattended_call_that_needs_people_is_not_reviewed(bench, demand):
    request = bench.ask(**demand, unattended=True)
    assert (standing(request), request["review"]) == (("denied", "approval_unavailable"), None)


def test_the_model_sees_neither_denials_nor_unreviewed_calls(bench):
    unseen = [
        bench.ask(tool="lookup"),
        bench.ask(tool="drop_database"),
        bench.ask(risk="low"),
        bench.ask(tool="advised", unattended=True),
    ]
    assert [request["state"] for request in unseen] == ["authorized", "denied", "denied", "denied"]
    rule(bench, "deny")
    unseen.append(bench.ask())
    assert [request["review"] for request in unseen] == [None] * 5
    assert bench.turns == []


def replace_grant(bench, terms):
    [old] = bench.admin.api("grants/list", agent_id=bench.agent.id)["items"]
    if terms:
        bench.admin.grant(bench.agent.id, "shell", **terms)
    bench.admin.api("grants/revoke", grant_id=old["id"])


CHANGES = {
    "review off": (lambda bench: replace_grant(bench, ASK), "pending"),
    "review advises": (lambda bench: replace_grant(bench, ASK | {"review": "advise"}), "pending"),
    "same terms": (lambda bench: replace_grant(bench, DECIDE), "granted"),
    "grant revoked": (lambda bench: replace_grant(bench, None), "denied"),
    "rule": (lambda bench: rule(bench, "require_approval"), "pending"),
    "escalation": (lambda bench: bench.escalate("chat"), "pending"),
}


@pytest.mark.parametrize("when", ["during", "after"])
@pytest.mark.parametrize(("change", "outcome"), CHANGES.values(), ids=CHANGES)
def test_an_allow_is_rechecked(reviewing_admin, model, change, outcome, when):
    bench = Bench(reviewing_admin, model, {"*": DECIDE})
    request, held = bench.hold(verdict(), session="chat", turn="1")
    if when == "during":
        change(bench)
    held.release()
    request = bench.finished(request)
    if when == "after":
        assert standing(request) == ALLOWED
        change(bench)
    assert bench.consume(request) == outcome
    if outcome == "pending":
        assert (standing(bench.get(request)), bench.get(request)["review"]["stood_in"]) == (PENDING, False)
        assert bench.consume(bench.admin.approve(request)) == "granted"
    assert len(bench.turns) == 1


def test_a_call_that_was_free_needs_a_person_once_its_grant_is_reviewed(reviewing_admin, model):
    bench = Bench(reviewing_admin, model, {"*": FREE})
    request = bench.ask()
    replace_grant(bench, FREE | {"review": "decide"})
    assert (bench.consume(request), standing(bench.get(request))) == ("pending", PENDING)


@pytest.mark.parametrize("mode", ["advise", "decide"])
def test_no_allowance_skips_the_reviewer(reviewing_admin, model, mode):
    bench = Bench(reviewing_admin, model, {"*": FREE | {"review": mode}})
    request = bench.review(verdict("defer"), session="chat", sources=[{"id": "guard", "generation": 1}])
    with pytest.raises(AssertionError, match="safety reviewer"):
        bench.admin.approve(request, allow_session={"minutes": 30})


def batch(bench, *tools):
    return bench.agent.api("requests/batch", session="chat", turn="1", requests=[{"call": {"tool": t}} for t in tools])


def test_each_call_of_a_batch_is_reviewed_alone(bench):
    bench.replies += [verdict(), verdict("block")]
    first, second, free = batch(bench, "first", "second", "lookup")["requests"]
    assert [request["state"] for request in (first, second, free)] == ["reviewing", "reviewing", "authorized"]
    reviewed = {request["call"]["tool"]: standing(bench.finished(request)) for request in (first, second)}
    assert sorted(reviewed.values()) == [ALLOWED, ("denied", "review_blocked")]
    assert sorted(turn.packet["call"]["tool"] for turn in bench.turns) == ["first", "second"]


@pytest.mark.parametrize("when", ["during", "after"])
@pytest.mark.parametrize(("decision", "end"), [("allow", PENDING), ("block", ("denied", "review_blocked"))])
def test_confirming_a_batch_neither_skips_a_review_nor_lets_it_stand_in(bench, decision, end, when):
    bench.escalate("chat")
    bench.replies.append(held := Held(verdict(decision)))
    made = batch(bench, "shell", "lookup")
    request = made["requests"][0]
    held.wait()
    if when == "after":
        held.release()
        bench.finished(request)
    confirmed = bench.admin.api("batches/vote", id=made["id"], batch_hash=made["batch_hash"], decision="approve")
    assert confirmed["state"] == "confirmed"
    assert bench.consume(request) != "granted"
    held.release()
    assert standing(bench.finished(request)) == end


def test_declining_a_batch_ends_its_reviews(bench):
    bench.escalate("chat")
    bench.replies.append(held := Held(verdict()))
    made = batch(bench, "shell")
    held.wait()
    bench.admin.api("batches/vote", id=made["id"], batch_hash=made["batch_hash"], decision="deny")
    assert standing(bench.finished(made["requests"][0])) == ("cancelled", "batch_declined")


@pytest.mark.parametrize(
    ("tool", "reply", "unattended", "is_raised"),
    [
        ("shell", verdict(confidence=0.5), False, True),
        ("shell", verdict("block", confidence=0.5), True, True),
        ("shell", verdict(), False, False),
        ("shell", verdict("defer", confidence=0.5), False, False),
        ("advised", verdict(confidence=0.5), False, False),
    ],
)
def test_an_unsure_decision_raises_a_signal(bench, tool, reply, unattended, is_raised):
    request = bench.review(reply, tool=tool, session="chat", turn="1", unattended=unattended)
    signals = bench.agent.api("sessions/get", session="chat")["top_signals"]
    found = [(signal["kind"], signal["origin"], signal["request_id"]) for signal in signals]
    assert found == [("confidence_drop", "review", request["id"])] * is_raised


def test_a_request_can_expire_under_review(bench):
    request = bench.ask(Held(verdict()), ttl_seconds=1)
    eventually(lambda: bench.get(request)["state"] == "expired", "it to expire")
    assert (fault(bench.finished(request)), bench.consume(request)) == ("overtaken", "expired")
