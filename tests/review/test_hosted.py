"""What hosted models need: their own message back, more fields, a free choice of tool, and patience."""

import pytest

from support.listener import Reply
from support.model import answer, inspect, tool_call, verdict
from support.review import fault, standing

ALLOWED, ERROR = ("authorized", "review_allowed"), ("denied", "review_error")


def choices(bench):
    return [turn.body["tool_choice"] for turn in bench.turns]


def test_the_models_message_goes_back_with_its_reasoning_and_signatures(bench):
    call = tool_call("inspect", {"script": "pass"}) | {"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}}
    thought = {"reasoning_content": "A private thought", "reasoning_details": [{"type": "encrypted", "data": "eA=="}]}
    request = bench.review(answer(call, content="I will look.", refusal=None, **thought), verdict())
    assert standing(request) == ALLOWED
    echoed = bench.turns[1].body["messages"][2]
    assert echoed == {"role": "assistant", "content": "I will look.", "tool_calls": [call], **thought}
    assert "A private thought" not in str(bench.admin.api("requests/replay", id=request["id"]))


def test_extra_fields_are_in_every_turn_and_win_over_twokeys(own_bench):
    extra = {"reasoning_effort": "low", "temperature": 0.5, "thinking": {"budget_tokens": 9}, "tool_choice": "auto"}
    bench = own_bench(extra_body=extra)
    assert standing(bench.review(inspect(), verdict())) == ALLOWED
    assert [{name: turn.body[name] for name in extra} for turn in bench.turns] == [extra] * 2


@pytest.mark.parametrize("field", ["model", "messages", "tools", "stream"])
def test_extra_fields_cannot_replace_the_conversation(own_bench, field):
    with pytest.raises(AssertionError, match="extra_body cannot set model, messages, tools or stream"):
        own_bench(extra_body={field: "other"})


@pytest.mark.parametrize("status", [400, 422])
def test_a_model_that_refuses_to_be_made_to_call_a_tool_is_left_the_choice(bench, status):
    for _ in range(2):
        bench.turns.clear()
        request = bench.review(Reply(status, {"error": "tool_choice is not supported"}), inspect(), verdict())
        assert (standing(request), choices(bench)) == (ALLOWED, ["required", "auto", "auto"])
        assert bench.turns[0].body | {"tool_choice": "auto"} == bench.turns[1].body


def test_a_second_refusal_denies(bench):
    request = bench.review(Reply(400), Reply(400), verdict())
    assert (standing(request), fault(request), choices(bench)) == (ERROR, "refused", ["required", "auto"])


def test_a_429_is_tried_again_in_either_turn_after_the_pause_that_it_asks_for(bench):
    request = bench.review(Reply(429), Reply(429), inspect(), Reply(429, headers={"Retry-After": "3"}), verdict())
    assert (standing(request), request["review"]["case"]["tokens"]) == (ALLOWED, {"input": 200, "output": 20})
    first, second, third, fourth, fifth = bench.turns
    assert (first.body, second.body, fourth.body) == (third.body, third.body, fifth.body)
    assert (second.at - first.at >= 1, third.at - second.at >= 2, fifth.at - fourth.at >= 3) == (True,) * 3


@pytest.mark.parametrize("seconds", [151, 2**64 - 1])
def test_a_pause_beyond_the_reviews_time_denies(bench, seconds):
    request = bench.review(Reply(429, headers={"Retry-After": str(seconds)}), verdict())
    assert (standing(request), fault(request), len(bench.turns)) == (ERROR, "refused", 1)
    assert "429" in request["reason"]


def test_a_server_that_stays_busy_is_not_flooded(own_bench):
    bench = own_bench(total_seconds=5)
    request = bench.review(*[Reply(429, headers={"Retry-After": "0"})] * 4, verdict())
    assert standing(request) == ERROR
    assert len(bench.turns) <= 3
