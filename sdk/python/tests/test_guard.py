import asyncio
import inspect

import pytest

from twokey import Denied, InvalidCall, guard


def test_arguments_are_bound_by_name_with_their_defaults(agent):
    @guard
    def lookup(order, /, *more, limit=10, **filters):
        return order, more, limit, filters

    assert lookup(7, 8, paid=True) == (7, (8,), 10, {"paid": True})
    [request] = agent.requests("executed")
    assert request["call"]["arguments"] == {"order": 7, "more": [8], "limit": 10, "paid": True}
    assert request["sources"][0]["id"] == "twokey-python/guard"
    with pytest.raises(InvalidCall, match="two arguments are named 'order'"):
        lookup(7, order=9)


def test_an_async_method_waits_for_its_decision(agent, admin, background, ran):
    class Shop:
        @guard(tool="payments.refund", summary=lambda arguments: f"Refund {arguments['order']}", omit=["database"])
        async def refund(self, database, order):
            ran.append(order)
            return "refunded"

    assert inspect.iscoroutinefunction(Shop.refund)
    result = background(asyncio.run, Shop().refund(object(), 1))
    request = admin.approve(agent.request())
    assert (request["summary"], request["call"]["arguments"]) == ("Refund 1", {"order": 1})
    assert result.result(60) == "refunded"

    result = background(asyncio.run, Shop().refund(object(), 2))
    admin.deny(agent.request())
    assert isinstance(result.exception(60), Denied)
    assert ran == [1]


def test_misuse_is_refused_when_decorating():
    with pytest.raises(TypeError, match="generator"):
        guard(lambda: (yield))
    with pytest.raises(TypeError, match="no parameter 'typo'"):
        guard(omit=["typo"])(lambda database: None)
    with pytest.raises(TypeError, match="by name"):
        guard("mail.send")
