"""Reviews that are cut off, and what is counted of them all."""

import json

from support.model import Held, inspect, verdict
from support.relay import Reply
from support.review import fault, standing

ERROR = ("denied", "review_error")


def test_a_crash_fails_the_running_reviews_and_keeps_those_in_line(own_bench):
    bench = own_bench(concurrency=3)
    decided, held = bench.hold(verdict())
    advised, _ = bench.hold(verdict(), tool="advised")
    wanting = bench.ask(inspect("pass", "list.txt"), supplies_files=True)
    assert bench.agent.api("requests/wait", id=wanting["id"])["review"]["files_wanted"]
    in_line = bench.ask(verdict("block"))
    bench.admin.server.kill()
    held.release()
    bench.admin.server.start()

    assert bench.consume(decided) != "granted"
    ended = [bench.finished(request) for request in (decided, wanting, advised)]
    assert [fault(request) for request in ended] == ["interrupted"] * 3
    assert [standing(request) for request in ended] == [ERROR, ERROR, ("pending_approval", "approval_required")]
    assert (standing(bench.finished(in_line)), len(bench.turns)) == (("denied", "review_blocked"), 4)


def test_a_shutdown_records_the_review_as_interrupted(own_bench):
    bench = own_bench()
    held = Held(verdict())
    request = bench.ask(inspect(), held)
    held.wait()
    assert bench.admin.server.stop() == 0
    held.release()
    bench.admin.server.start()
    request = bench.get(request)
    assert (standing(request), fault(request), len(bench.turns)) == (ERROR, "interrupted", 2)
    assert request["review"]["case"]["inspection"]["result"] == "succeeded"


def test_cancelling_ends_the_review(bench):
    request, _ = bench.hold(verdict())
    bench.agent.api("requests/cancel", id=request["id"])
    request = bench.finished(request)
    assert (standing(request), fault(request)) == (("cancelled", "request_cancelled"), "overtaken")
    assert bench.consume(request) == "cancelled"


def all_that_is_kept(bench, request):
    log = bench.admin.http.get(f"{bench.admin.server.url}/downloads/log.jsonl")
    assert log.status_code == 200
    return log.text + json.dumps([bench.get(request), bench.admin.api("requests/replay", id=request["id"])])


def test_erasing_during_a_review_leaves_nothing_of_it(bench):
    held = Held(verdict(reason="erased-during"))
    request = bench.ask(inspect("print('erased-during')"), held, command="sh erased-during.sh")
    held.wait()
    bench.admin.api("requests/erase", id=request["id"], reason="A pasted password")
    ended = bench.finished(request)
    assert (standing(ended), ended["review"]["case"]) == (("cancelled", "content_erased"), None)
    assert "erased-during" not in all_that_is_kept(bench, request)


def test_erasing_removes_the_case_and_the_supplied_files(bench):
    replies = [inspect("print('erased-after')", "erased-after.txt"), verdict("block", reason="erased-after")]
    request = bench.ask(*replies, supplies_files=True)
    bench.agent.api("requests/wait", id=request["id"])
    bench.agent.api(
        "requests/supply", id=request["id"], files=[{"path": "erased-after.txt", "content": "erased-after"}]
    )
    bench.finished(request)
    assert "erased-after" in all_that_is_kept(bench, request)
    bench.admin.api("requests/erase", id=request["id"], reason="A pasted password")
    assert "erased-after" not in all_that_is_kept(bench, request)
    assert bench.get(request)["review"]["ruling"] == {"result": "deny", "reason_code": "review_blocked"}


def test_the_overview_counts_reviews_and_agreement(own_bench):
    bench = own_bench()
    approve, deny = bench.admin.approve, bench.admin.deny
    for decision, vote in [("allow", approve), ("block", deny), ("allow", deny), ("defer", approve)]:
        vote(bench.review(verdict(decision), tool="advised"))
    approve(bench.review(verdict(confidence=0.5)))
    approve(bench.review(verdict("block", confidence=0.5)))
    # No person decides these.
    bench.consume(bench.review(verdict()))
    bench.review(verdict("block"))
    bench.review(Reply(500))

    overview = bench.console("overview", period="day")
    tokens = {"input": 800, "output": 80}
    assert overview["reviews"] == {"reviews": 9, "faults": 1, "agreed": 3, "disagreed": 2, "tokens": tokens}
