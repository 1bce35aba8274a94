"""An edit against a function's parameters. What both packages do with edits is in sdk/tests."""

from typing import Annotated, Literal

import pytest

from twokey import InvalidCall, guard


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
