"""Approve with edits, through the client and the decorator. Each adapter's file has its own."""

import asyncio
from typing import Annotated, Literal

import pytest

from twokey import Call, Client, Evidence, InvalidCall, Pending, guard


@pytest.fixture
def refund(ran):
    @guard(accepts_edits=True, omit=["database"])
    def refund(
        database: "Unimported",  # noqa: F821
        order: int,
        /,
        *tags: str,
        share: "float | None" = None,
        way: Literal["card", "cash"] = "card",
        lines: dict[str, list[int]] | None = None,
        pair: tuple[int, int] = (1, 2),
        capped: Annotated[int, range(5)] = 1,
        **flags: bool,
    ):
        ran.append((database, order, tags, share, way, lines, pair, flags))
        return "refunded"

    return refund


def test_the_function_runs_with_the_edit_and_its_result_says_so(refund, ran, agent, admin, background):
    result = background(refund, "handle", 1, "old", rush=True)
    request = agent.request()
    changes = {"order": 2, "tags": ["a", "b"], "share": 1, "way": "cash", "lines": {"x": [3]}, "quiet": False}
    arguments = request["call"]["arguments"] | changes
    del arguments["rush"]
    admin.approve(request, arguments=arguments, comment="The other order")

    note, returned = result.result(60).split("\n\n")
    assert ran == [("handle", 2, ("a", "b"), 1, "cash", {"x": [3]}, (1, 2), {"quiet": False})]
    assert returned == "refunded"
    assert all(part in note for part in ["admin changed", '"order": 2', "The other order"])
    [done] = agent.requests("executed")
    assert (done["call"]["arguments"], done["original_call"]) == (arguments, request["call"])


@pytest.mark.parametrize(
    "change",
    [
        {"order": "2"},
        {"order": True},
        {"order": ...},
        {"way": ...},
        {"way": "gold"},
        {"tags": "ab"},
        {"lines": {"x": ["3"]}},
        {"pair": [3, 4]},
        {"capped": 9},
        {"rush": 1},
        {"database": True},
    ],
    ids=str,
)
def test_an_edit_that_does_not_fit_is_not_consumed(refund, ran, agent, admin, background, change):
    result = background(refund, "handle", 1)
    request = agent.request()
    arguments = {name: value for name, value in (request["call"]["arguments"] | change).items() if value is not ...}
    admin.approve(request, arguments=arguments)
    with pytest.raises(InvalidCall, match=rf"admin changed .* cannot be run \({min(change)} "):
        result.result(60)
    assert (ran, agent.states()) == ([], ["cancelled"])


def test_other_results_and_exceptions_carry_the_note(agent, admin, background):
    @guard(accepts_edits=True)
    async def divide(by):
        return 6 // by

    result = background(asyncio.run, divide(1))
    admin.approve(agent.request(), arguments={"by": 2})
    assert result.result(60)["result"] == 3
    assert '{"by": 2}' in result.result()["twokey"]

    result = background(asyncio.run, divide(1))
    admin.approve(agent.request(), arguments={"by": 0})
    assert '{"by": 0}' in result.exception(60).__notes__[0]

    result = background(asyncio.run, divide(1))
    admin.approve(agent.request())
    assert (result.result(60), agent.states()) == (6, ["executed", "failed", "executed"])


def test_an_edit_cannot_send_data_where_policy_has_not_looked(ran, agent, admin, background):
    mail = guard(tool="mail.send", accepts_edits=True)(lambda to: ran.append(to))
    result = background(mail, "a@example.com")
    admin.approve(agent.request(), arguments={"to": "b@example.com"})
    result.result(60)

    result = background(mail, "a@example.com")
    admin.approve(agent.request(), arguments={"to": "a@example.org"})
    with pytest.raises(InvalidCall, match="egress_target"):
        result.result(60)
    assert (ran, agent.states()) == (["b@example.com"], ["executed", "cancelled"])


def test_edits_are_offered_only_where_they_can_run(agent):
    def lookup(path):
        return path

    guard(lookup)("a")
    guard(accepts_edits=True, evidence=lambda _: [Evidence("a", "text")])(lookup)("a")
    Client().run(Call("lookup"), list)
    guard(accepts_edits=True)(lookup)("a")
    assert [request["accepts_edits"] for request in agent.requests()] == [False, False, False, True]


def test_a_resumed_call_gets_the_edit(agent, admin, ran):
    def approve():
        return Client().approve(Call("refund", {"order": 1}), resume_key="key", check_edit=ran.append)

    with pytest.raises(Pending):
        approve()
    admin.approve(agent.request(), arguments={"order": 2})
    edit = approve().edit
    assert (edit.arguments, edit.editor, ran) == ({"order": 2}, "admin", [{"order": 2}])
    assert agent.states() == ["consumed"]
