"""A step of the clock revives nothing that has expired."""

from datetime import UTC, datetime, timedelta

import pytest

from production.calls import approved, ask, consume, vote
from production.log import verified
from production.watch import METRICS, banner, total
from production.wire import once
from support.callers import ASK, Agent, Person
from support.clock import clock_off_by
from support.server import eventually

MINUTE, HOUR, DAY = 60, 3600, 86_400
SESSION = {"session": "chat", "sources": [{"id": "guard", "generation": 1}]}
ALIVE = {"approval": "granted", "vote": 200, "allowance": "authorized", "credential": 200, "key": 200}
OVER = {"approval": "expired", "vote": 409, "allowance": "pending_approval", "credential": 401, "key": 401}


@pytest.fixture
def server(serve, clock):
    return serve(*METRICS, **clock.variables)


@pytest.fixture
def admin(server):
    return Person(server, "admin")


class Perishables:
    """One of each thing that expires, all good for ten minutes."""

    def __init__(self, admin):
        self.admin = admin
        self.agent = agent = admin.agent({"*": ASK | {"consume_window_seconds": 10 * MINUTE}})
        self.pending, self.ready = ask(agent, ttl_seconds=10 * MINUTE), approved(agent, admin)
        admin.approve(ask(agent, **SESSION), allow_session={"minutes": 10})
        token = agent.api("credentials/issue", ttl_seconds=10 * MINUTE)["token"]
        end = datetime.fromisoformat(self.pending["expires_at"]).isoformat()
        key = admin.api("keys/create", agent_id=agent.id, name="brief", expires_at=end)["key"]
        self.job, self.brief = (Agent(agent.server, agent.id, secret) for secret in [token, key])

    def use(self):
        return {
            "approval": consume(self.agent, self.ready),
            "vote": once(self.admin, "requests/vote", **vote(self.pending)).status,
            "allowance": ask(self.agent, **SESSION)["state"],
            "credential": once(self.job, "agents/get").status,
            "key": once(self.brief, "agents/get").status,
        }


def restart(server, clock, seconds, *options):
    server.stop()
    clock.set(seconds)
    server.options = [*METRICS, *options]
    server.start()


def set_backs(admin):
    return [event["data"] for event in verified(admin) if event["kind"] == "clock.set_back"]


def minutes_ahead(agent):
    return round((datetime.fromisoformat(ask(agent)["created_at"]) - datetime.now(UTC)) / timedelta(minutes=1))


def test_a_window_runs_out_on_time_after_a_step_back(server, admin, clock):
    agent = admin.agent({"*": ASK | {"consume_window_seconds": 2}})
    ready, pending = approved(agent, admin), ask(agent, ttl_seconds=2)
    soon = datetime.now(UTC) + timedelta(seconds=5)
    brief = Agent(
        server, agent.id, admin.api("keys/create", agent_id=agent.id, name="k", expires_at=soon.isoformat())["key"]
    )
    clock.set(-HOUR)
    eventually(lambda: once(brief, "agents/get").status == 401, "the key to expire")
    assert (consume(agent, ready), once(admin, "requests/vote", **vote(pending)).status) == ("expired", 409)


def test_a_step_back_ends_nothing_early_and_shows_until_the_clock_is_right(server, admin, clock):
    things = Perishables(admin)
    clock.set(-HOUR)
    eventually(lambda: total(server, "background_failing", task="clock"), "the step to be noticed")
    assert "about 60 min behind" in banner(admin)
    assert things.use() == ALIVE
    clock.set(0)
    eventually(lambda: not banner(admin), "the banner to go")
    assert set_backs(admin) == []


def test_a_step_forward_and_back_revives_nothing(server, admin, clock):
    things = Perishables(admin)
    clock.set(HOUR)
    assert once(things.job, "agents/get").status == 401
    clock.set(0)
    assert [things.use(), things.use()] == [OVER] * 2
    restart(server, clock, 0)
    assert things.use() == OVER
    times = [datetime.fromisoformat(event["at"]) for event in verified(admin)]
    assert times == sorted(times)


def test_a_restart_with_the_right_clock_ends_nothing(server, admin, clock):
    things = Perishables(admin)
    restart(server, clock, 0, "--accept-clock")
    assert (things.use(), set_backs(admin)) == (ALIVE, [])


def test_a_start_behind_the_log_ends_all_that_is_short_lived(server, admin, clock):
    things = Perishables(admin)
    restart(server, clock, -HOUR)
    assert "the clock is behind the log" in server.log.read_text()
    assert things.use() == OVER | {"key": 200}
    [set_back] = set_backs(admin)
    assert (HOUR - 5 * MINUTE < set_back["seconds"] <= HOUR, set_back["accepted"]) == (True, False)
    assert Perishables(admin).use() == ALIVE


@pytest.mark.parametrize("back_to", [-HOUR, MINUTE], ids=["behind the log", "after the last event"])
@pytest.mark.parametrize("is_tried", [True, False], ids=["refused", "unused"])
def test_what_expired_while_it_ran_stays_so_after_a_restart(server, admin, clock, back_to, is_tried):
    agent = admin.agent()
    end = (datetime.now(UTC) + timedelta(minutes=10)).isoformat()
    secrets = [
        admin.api("keys/create", agent_id=agent.id, name="brief", expires_at=end)["key"],
        admin.api("tokens/create", name="brief", expires_at=end)["token"],
        agent.api("credentials/issue", ttl_seconds=10 * MINUTE)["token"],
    ]

    def statuses():
        return [once(Agent(server, agent.id, secret), "requests/list").status for secret in secrets]

    assert statuses() == [200] * 3
    clock.set(30 * MINUTE)
    # Only a refusal would leave a trace of this half hour in the log.
    assert agent.requests() == []
    assert not is_tried or statuses() == [401] * 3
    restart(server, clock, back_to)
    assert statuses() == [401] * 3


def test_accept_clock_takes_time_back_from_a_wrong_future(server, admin, clock):
    clock.set(2 * HOUR)
    things = Perishables(admin)
    restart(server, clock, 0)
    assert minutes_ahead(things.agent) in (119, 120)
    assert "--accept-clock" in eventually(lambda: banner(admin), "the banner")

    things = Perishables(admin)
    restart(server, clock, 0, "--accept-clock")
    assert things.use() == OVER | {"key": 200}
    assert (minutes_ahead(things.agent), banner(admin)) == (0, "")

    things = Perishables(admin)
    restart(server, clock, 0)
    assert (things.use(), minutes_ahead(things.agent)) == (ALIVE, 0)
    assert [each["accepted"] for each in set_backs(admin)] == [False, True]


def test_retention_goes_by_the_accepted_clock(server, admin, clock):
    agent = admin.agent()
    clock.set(365 * DAY)
    for _ in range(20):
        ask(agent)
    restart(server, clock, 0, "--accept-clock", "--retention-days", "1")
    request = ask(agent)
    clock.set(2 * DAY)
    eventually(lambda: agent.api("requests/get", id=request["id"])["erased_at"], "retention to erase it")


def test_the_audit_log_is_searched_by_the_accepted_clock(server, admin, clock):
    agent = admin.agent()
    clock.set(2 * HOUR)
    for _ in range(20):
        ask(agent)
    restart(server, clock, 0, "--accept-clock")
    request = ask(agent)
    until = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    assert request["id"] in str(admin.api("audit/list", until=until))


def test_a_step_back_of_postgresqls_clock_revives_nothing(serve, postgres, database, cleanup):
    server = serve(*METRICS, database=database)
    things = Perishables(Person(server, "admin"))
    cleanup.callback(postgres.stop)
    postgres.stop()
    postgres.start(**clock_off_by(HOUR))
    eventually(lambda: once(things.job, "agents/get").status == 401, "the credential to expire")
    postgres.stop()
    postgres.start()
    eventually(lambda: total(server, "background_failing", task="clock"), "the step to be noticed")
    assert things.use() == OVER
