"""`--metrics-listen`: what is counted, and who can read it."""

from production.calls import FREE_CALL, approved, ask, consume
from production.watch import METRICS, address, total
from support.callers import ASK, FREE, Person
from support.channels import Desk
from support.model import Model, verdict
from support.receivers import Webhook
from support.relay import Reply
from support.review import Bench
from support.server import eventually


def test_decisions_waits_and_blocks_are_counted(serve):
    server = serve(*METRICS)
    admin = Person(server, "admin")
    agent = admin.agent({"refund": ASK, "lookup": FREE})
    request = approved(agent, admin)
    assert [consume(agent, request) for _ in range(2)] == ["granted", "already_consumed"]
    admin.deny(ask(agent))
    for _ in range(3):
        ask(agent)
    ask(agent, call=FREE_CALL)
    reasons = ["approval_granted", "approval_rejected", "policy_allowed"]
    reasons.append(ask(agent, call={"tool": "ungranted"})["reason_code"])

    assert total(server, "queue_depth", state="pending_approval") == 3
    assert [total(server, "decisions_total", reason=reason) for reason in reasons] == [1] * 4
    assert (total(server, "decisions_total"), total(server, "time_to_decision_seconds_count")) == (4, 2)
    assert [total(server, "consumes_total", outcome=each) for each in ["granted", "already_consumed"]] == [1, 1]
    assert total(server, "session_blocks_total") == 0
    for turn in range(10):
        agent.api("sessions/signal", session="chat", turn=str(turn), kind="prompt_injection", severity="high")
    assert total(server, "session_blocks_total") == 1


def test_failed_reviews_and_deliveries_are_counted(serve, cleanup):
    model = Model()
    cleanup.callback(model.close)
    server = serve(*METRICS, TWOKEY_REVIEWER_URL=model.url, TWOKEY_REVIEWER_MODEL="scripted")
    admin = Person(server, "admin")
    bench, desk = Bench(admin, model), Desk(server, admin)
    bench.review(verdict())
    assert (total(server, "review_failures_total"), total(server, "delivery_failures_total")) == (0, 0)
    bench.review(Reply(401, {"error": "no"}))
    assert total(server, "review_failures_total") == 1
    desk.connect(Webhook(Reply(500)))
    cleanup.callback(desk.close)
    desk.ask()
    assert eventually(lambda: total(server, "delivery_failures_total", kind="webhook"), "a failed delivery") == 1


def test_counters_add_up_across_replicas_and_outlast_the_database(serve, postgres, database):
    first, second = replicas = [serve(*METRICS, database=database) for _ in range(2)]
    admin = Person(first, "admin")
    agent = admin.agent()
    approved(agent, admin)
    ask(agent)
    eventually(lambda: total(second, "queue_depth") == 1, "the other replica to show the queue")
    assert [total(replica, "decisions_total") for replica in replicas] == [1, None]
    postgres.stop()
    assert (total(first, "queue_depth"), total(first, "decisions_total")) == (None, 1)


def test_metrics_and_the_api_keep_to_their_own_ports(serve):
    server = serve(*METRICS)
    admin = Person(server, "admin")
    assert "twokey_queue_depth" in admin.http.get(address(server)).text
    assert "twokey_queue_depth" not in admin.http.get(f"{server.url}/metrics").text
    assert admin.http.post(address(server).replace("metrics", "api/v1/users/list")).status_code == 404
    assert "Metrics are at" not in serve().log.read_text()
