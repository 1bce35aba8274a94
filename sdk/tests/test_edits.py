"""Approve with edits, through the client and a guarded function. Each adapter's file has its own."""

import re

import pytest

from twokey import Call, Evidence, InvalidCall, Pending


def test_the_edit_runs_and_results_and_errors_carry_the_note(package, agent, admin, background):
    divide = package.guard(lambda by: "none" if by == 7 else 6 // by, tool="divide", accepts_edits=True)

    def decide(**vote):
        result = background(divide, by=1)
        admin.approve(agent.request(), **vote)
        return result

    note, text = decide(arguments={"by": 7}, comment="Seven").result(60).split("\n\n")
    assert re.fullmatch(
        r'Twokey: admin changed .* It ran with {"by": ?7}, and not with yours. They wrote: "Seven"', note
    )
    assert text == "none"
    noted = decide(arguments={"by": 2}).result(60)
    assert (noted["result"], "admin changed" in noted["twokey"]) == (3, True)
    assert re.search(r'{"by": ?0}', decide(arguments={"by": 0}).exception(60).__notes__[0])
    assert decide().result(60) == 6
    assert agent.states() == ["executed", "executed", "failed", "executed"]


def test_an_edit_that_fails_the_check_is_not_consumed(package, agent, admin, background):
    def check(_edited):
        raise ValueError("no such order")

    result = background(package.approve, Call("refund", {"order": 1}), check_edit=check)
    admin.approve(agent.request(), arguments={"order": 2}, comment="The other")
    with pytest.raises(InvalidCall, match=r'admin changed .* cannot be run \(no such order\). They wrote: "The other"'):
        result.result(60)
    assert agent.states() == ["cancelled"]


def test_an_edit_cannot_send_data_where_policy_has_not_looked(package, ran, agent, admin, background):
    mail = package.guard(lambda to: ran.append(to), tool="mail.send", accepts_edits=True)
    result = background(mail, to="a@example.com")
    admin.approve(agent.request(), arguments={"to": "b@example.com"})
    result.result(60)

    result = background(mail, to="a@example.com")
    admin.approve(agent.request(), arguments={"to": "a@example.org"})
    with pytest.raises(InvalidCall, match="egress_target"):
        result.result(60)
    assert (ran, agent.states()) == (["b@example.com"], ["executed", "cancelled"])


def test_an_edit_keeps_every_digit(package, ran, agent, admin, background):
    pay = package.guard(lambda account: ran.append(account), tool="pay", accepts_edits=True)
    result = background(pay, account=package.pick(1, "1n"))
    admin.approve(agent.request(), arguments={"account": 2**53 + 1})
    result.result(60)
    assert ran == [package.pick(2**53 + 1, f"{2**53 + 1}n")]


def test_edits_are_offered_only_where_they_can_run(package, agent):
    for options in [
        {},
        {"accepts_edits": True, "evidence": lambda _: [Evidence("a", "text")]},
        {"accepts_edits": True},
    ]:
        package.guard(lambda path: path, tool="lookup", **options)(path="a")
    package.run(Call("lookup"))
    assert [request["accepts_edits"] for request in agent.requests()] == [False, False, True, False]


def test_a_resumed_call_gets_the_edit(package, agent, admin, ran):
    def approve():
        return package.approve(Call("refund", {"order": 1}), resume_key="key", check_edit=ran.append)

    with pytest.raises(Pending):
        approve()
    admin.approve(agent.request(), arguments={"order": 2})
    edit = approve().edit
    assert (edit.arguments, edit.editor, ran) == ({"order": 2}, "admin", [{"order": 2}])
    assert agent.states() == ["consumed"]
