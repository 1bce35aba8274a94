"""An approver must never see less than the tool gets."""

from collections import OrderedDict
from datetime import UTC, datetime

import pytest

from twokey import Call, InvalidCall

LOOP = []
LOOP.append(LOOP)

# Each as Python has it, and as JavaScript does.
INEXACT = {
    "not a number": (float("nan"), "NaN"),
    "infinite": (float("-inf"), "-Infinity"),
    "beyond 64 bits": (2**64, "2n ** 64n"),
    "half a pair": ("\ud800", r"'\ud800'"),
    "half a pair in a key": ({"\ud800": 1}, r"{'\ud800': 1}"),
    "bytes": (b"x", "Buffer.from('x')"),
    "a set": ({1}, "new Set([1])"),
    "a key that is no string": ({1: 2}, "{[Symbol()]: 2}"),
    "a subclass": (OrderedDict(), "new (class Tagged extends Array {})()"),
    "an instance": (object(), "new (class Account {})()"),
    "a function": (print, "() => {}"),
    "no moment in time": (datetime(2030, 1, 2), "new Date(NaN)"),
    "a loop": (LOOP, "((loop) => (loop.push(loop), loop))([])"),
}


@pytest.mark.parametrize("kind", INEXACT)
def test_what_json_cannot_say_exactly_is_refused(package, agent, ran, kind):
    with pytest.raises(InvalidCall, match=r"arguments\.value\[0\]"):
        package.run(Call("lookup", {"value": [package.pick(*INEXACT[kind])]}))
    assert (ran, agent.requests()) == ([], [])


def test_arguments_must_be_an_object(package, agent, ran):
    with pytest.raises(InvalidCall, match="not a JSON object"):
        package.run(Call("lookup", ["one"]))
    assert (ran, agent.requests()) == ([], [])


def test_awkward_values_reach_the_card_and_are_consumed_as_they_are(package, agent, admin, background):
    arguments = {"__proto__": {"é😀\u2028": [0.1, 1e-7, 1.5e300, None, True]}, 'a "1234567890123456789" \\': ""}
    lowest = package.pick(-(2**63), "-(2n ** 63n)")
    moment = package.pick(datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC), "new Date(Date.UTC(2030, 0, 2, 3, 4, 5))")
    result = background(package.run, Call("mail.send", arguments | {"lowest": lowest, "at": moment}))
    shown = admin.approve(agent.request())["call"]["arguments"]
    assert datetime.fromisoformat(shown.pop("at")) == datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert (shown, result.result(60)) == (arguments | {"lowest": -(2**63)}, "done")
