"""What is sent to the model's server, how its answers are read, and the bounds on both."""

import json
import socket

import pytest

from support.model import Held, Model, answer, inspect, opinion, tool_call, verdict
from support.relay import Reply
from support.review import MODEL_KEY, fault, standing

ALLOW = json.dumps(opinion())
BLOCK = json.dumps(opinion("block"))
ERROR = ("denied", "review_error")


def tools(turn):
    return [tool["function"]["name"] for tool in turn.body["tools"]]


def with_arguments(arguments):
    return answer({"function": {"name": "verdict", "arguments": arguments}})


def test_two_turns_as_they_are_sent(bench):
    request = bench.review(inspect("print(6 * 7)"), verdict())
    first, last = bench.turns
    assert (tools(first), tools(last)) == (["verdict", "inspect"], ["verdict"])
    for turn in bench.turns:
        assert (turn.path, turn.authorization) == ("/v1/chat/completions", f"Bearer {MODEL_KEY}")
        assert (turn.body["model"], turn.body["max_tokens"], turn.body["stream"]) == ("scripted", 4096, False)
        assert "response_format" not in turn.body
    assert [message["role"] for message in last.body["messages"]] == ["system", "user", "assistant", "tool"]
    assert last.body["messages"][:2] == first.body["messages"]
    assert (last.body["messages"][3]["tool_call_id"], last.inspection["output"]) == ("call-1", "42\n")
    case = request["review"]["case"]
    assert (case["model"], case["tokens"]) == ("scripted", {"input": 200, "output": 20})


def test_settings_shape_what_is_sent(own_bench, model):
    guidance = "The build folder is scratch space."
    bench = own_bench(
        url=f"{model.url}/", guidance=guidance, output_tokens=77, token_limit_field="max_completion_tokens"
    )
    bench.review(verdict())
    [turn] = bench.turns
    assert (turn.path, turn.authorization) == ("/v1/chat/completions", None)
    assert (turn.body["max_completion_tokens"], "max_tokens" in turn.body) == (77, False)
    assert [guidance in message["content"] for message in turn.body["messages"]] == [True, False]


READ = {
    "arguments as an object": with_arguments(opinion()),
    "verdict as content": answer(content=ALLOW),
    "empty tool_calls": answer(content=ALLOW, tool_calls=[]),
    "call as content": answer(content=json.dumps({"name": "verdict", "arguments": opinion()})),
    "code fence": answer(content=f"```json\n{ALLOW}\n```\n"),
    "bare fence": answer(content=f"```\n{ALLOW}\n```"),
    "think": answer(content=f"<think>Perhaps {BLOCK}</think>\n\n```json\n{ALLOW}\n```"),
    "reasoning_content": answer(content=ALLOW, reasoning_content=BLOCK),
    "content beside the call": answer(tool_call("verdict", opinion()), content=BLOCK, reasoning=BLOCK),
}


@pytest.mark.parametrize("reply", READ.values(), ids=READ)
def test_the_wrappings_of_real_servers_are_read(bench, reply):
    request = bench.review(reply)
    assert (request["state"], request["review"]["case"]["answer"]) == ("authorized", {"verdict": opinion()})


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": None, "completion_tokens": -1}])
def test_usage_is_optional(bench, usage):
    request = bench.review(answer(content=ALLOW, usage=usage))
    assert (request["state"], request["review"]["case"]["tokens"]) == ("authorized", {"input": 0, "output": 0})


@pytest.mark.parametrize(
    "reply",
    [
        answer({"function": {"name": "inspect", "arguments": {"script": "pass"}}}),
        answer(tool_call("inspect", {"script": "pass", "files": None}) | {"id": ""}),
        answer(content='{"script": "pass", "files": []}'),
    ],
    ids=["no id", "empty id", "as content"],
)
def test_an_inspection_without_a_call_id_gets_one(bench, reply):
    assert bench.review(reply, verdict())["state"] == "authorized"
    *_, asked, told = bench.turns[1].body["messages"]
    [call] = asked["tool_calls"]
    assert call["id"] == told["tool_call_id"] != ""
    assert json.loads(call["function"]["arguments"])["script"] == "pass"


MALFORMED = {
    "not JSON": Reply(200, b"<html>Sign in</html>"),
    "too large": answer(content=ALLOW, reasoning_content="x" * (2 << 20)),
    "no choice": Reply(200, {"choices": []}),
    "two choices": Reply(200, {"choices": verdict().body["choices"] * 2}),
    "length": answer(tool_call("verdict", opinion()), finish_reason="length"),
    "content filter": answer(content=ALLOW, finish_reason="content_filter"),
    "only reasoning": answer(reasoning_content=ALLOW),
    "only thought": answer(content=f"<think>{ALLOW}"),
    "verdict in prose": answer(content=f"The file says {ALLOW}"),
    "prose after the verdict": answer(content=f"{ALLOW} is what the file says"),
    "unknown tool": answer(tool_call("approve", opinion())),
    "two verdicts": answer(*[tool_call("verdict", opinion())] * 2),
    "verdict and inspection": answer(tool_call("inspect", {"script": "pass"}), tool_call("verdict", opinion())),
    "broken arguments": with_arguments(ALLOW[:-1]),
    "arguments as a list": with_arguments(json.dumps(list(opinion().values()))),
    "decision twice": with_arguments('{"decision": "block", ' + ALLOW[1:]),
    "missing field": with_arguments({"decision": "allow"}),
    "unknown field": verdict(approved=True),
    "upper case": verdict("ALLOW"),
    "unknown risk": verdict(risk="none"),
    "13 categories": verdict(categories=list("abcdefghijklm")),
    "no reason": verdict(reason=""),
    "percent": verdict(confidence=90),
    "negative": verdict(confidence=-0.1),
    "confidence as text": verdict(confidence="0.9"),
    "33 files": inspect("pass", *map(str, range(33))),
}


@pytest.mark.parametrize("reply", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_answer_denies_and_is_not_asked_for_again(bench, reply):
    request = bench.review(reply, verdict())
    assert (standing(request), fault(request), len(bench.turns)) == (ERROR, "malformed", 1)


def test_two_inspections_at_once_run_neither(bench):
    request = bench.review(answer(*[tool_call("inspect", {"script": "pass"})] * 2))
    assert (standing(request), request["review"]["case"]["inspection"]) == (("denied", "inspection_repeated"), None)


@pytest.mark.parametrize(("reply", "kind"), [(Reply(401), "refused"), (Reply(503), "refused"), (None, "unreachable")])
def test_a_failure_is_not_retried(bench, reply, kind):
    request = bench.review(reply, verdict())
    assert (standing(request), fault(request), len(bench.turns)) == (ERROR, kind, 1)


@pytest.mark.parametrize("status", [307, 308])
def test_a_redirect_is_not_followed(bench, model, status):
    request = bench.review(Reply(status, headers={"Location": f"{model.url}/moved"}), verdict())
    assert (standing(request), fault(request), len(bench.turns)) == (ERROR, "refused", 1)


def test_the_key_is_neither_shown_nor_logged(bench):
    request = bench.review(Reply(401, {"error": f"Incorrect key {MODEL_KEY}"}))
    assert "401" in request["reason"]
    log, events = bench.admin.server.log.read_text(), bench.admin.api("audit/list", kind="settings")
    assert "Incorrect key" in log
    assert MODEL_KEY not in json.dumps([request, events]) + log


def test_a_server_that_is_down_denies(own_bench):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        request = own_bench(url=f"http://127.0.0.1:{held.getsockname()[1]}/v1").review()
    assert (standing(request), fault(request)) == (ERROR, "unreachable")


def test_a_turn_times_out(own_bench):
    bench = own_bench(turn_seconds=1, total_seconds=3600)
    request = bench.review(Held(verdict()), verdict())
    assert (standing(request), fault(request)) == (ERROR, "timed_out")
    assert len(bench.turns) <= 1


def test_the_whole_times_out_and_so_does_the_wait_for_a_place(own_bench):
    bench = own_bench(turn_seconds=600, total_seconds=1, concurrency=1)
    for request in [bench.ask(Held(verdict())) for _ in range(3)]:
        request = bench.finished(request)
        assert (standing(request), fault(request)) == (ERROR, "timed_out")


def test_reviews_wait_for_a_place_oldest_first(own_bench):
    bench = own_bench(concurrency=2)
    (first, held), _ = bench.hold(verdict()), bench.hold(verdict())
    third, fourth = bench.ask(next_held := Held(verdict()), tool="third"), bench.ask(verdict(), tool="fourth")
    bench.ask(tool="lookup")
    assert len(bench.turns) == 2
    held.release()
    next_held.wait()
    assert [turn.packet["call"]["tool"] for turn in bench.turns[2:]] == ["third"]
    assert [bench.get(request)["state"] for request in (first, third, fourth)] == ["authorized", *["reviewing"] * 2]
    next_held.release()
    assert bench.finished(fourth)["state"] == "authorized"


def test_replay_needs_no_model(own_bench):
    model = Model()
    try:
        bench = own_bench(model)
        request = bench.review(inspect(), verdict(confidence=0.5), unattended=True)
    finally:
        model.close()
    replay = bench.admin.api("requests/replay", id=request["id"])
    [again] = [moment["review"] for moment in replay["timeline"] if moment["review"]]
    kept = {name: request["review"][name] for name in ["mode", "case", "ruling"]}
    assert (replay["reproduced"], again) == (True, kept | {"reproduced": True})
    assert [event["kind"] for event in replay["events"]] == ["request.created", "request.reviewed"]
