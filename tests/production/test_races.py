"""Calls that race for one request have one winner, in one process and across two."""

import itertools
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from production.calls import CALL, spending, vote
from production.length import times
from production.log import histories, verified
from support.callers import Person

ROUNDS = times(12, 1000)


@pytest.fixture
def admin(fleet):
    return Person(fleet[0], "admin")


@pytest.fixture
def agent(admin):
    return admin.agent()


@pytest.fixture
def race(chance):
    def race(*calls, lead=()):
        """Sends all, in any order, before it reads an answer. Those whose places `lead` has end first, in turn."""
        answers = {}
        for place in lead:
            wire, operation, body = calls[place]
            answers[place] = wire.post(operation, **body)
        rest = [call for place, call in enumerate(calls) if place not in lead]
        for wire, operation, body in chance.sample(rest, len(rest)):
            wire.send(operation, body)
        return [answers.get(place) or wire.receive() for place, (wire, _, _) in enumerate(calls)]

    return race


def rounds(*leads):
    """Chance may favour one side in every round, so each side first gets a round with a head start."""
    return [*leads, *[()] * ROUNDS]


def ways(changes):
    return {" ".join(history) for history in changes.values()}


def test_64_consumes(fleet, admin, agent, connect, race):
    wires = [connect(replica, agent) for replica in itertools.islice(itertools.cycle(fleet), 64)]
    voter = connect(fleet[-1], admin)
    for _ in range(ROUNDS):
        request = wires[0].post("requests/create", call=CALL).ok
        assert voter.post("requests/vote", **vote(request)).ok
        answers = race(
            *((wire, "requests/consume", spending(request) | {"attempt_id": str(uuid.uuid4())}) for wire in wires)
        )
        assert Counter(answer.ok["outcome"] for answer in answers) == {"granted": 1, "already_consumed": 63}
    assert list(histories(verified(admin)).values()) == [["created", "voted", "consumed"]] * ROUNDS


def test_a_vote_against_a_denial(fleet, admin, agent, connect, race):
    asker, people = connect(fleet[0], agent), [connect(fleet[0], admin), connect(fleet[-1], admin.person())]
    expected = {}
    for lead in rounds([0], [1]):
        request = asker.post("requests/create", call=CALL).ok
        people.reverse()
        yes, no = race(
            (people[0], "requests/vote", vote(request)), (people[1], "requests/vote", vote(request, "deny")), lead=lead
        )
        outcome = asker.post("requests/consume", **spending(request)).ok["outcome"]
        assert (yes.status, no.status, outcome) in [(200, 409, "granted"), (409, 200, "denied")]
        expected[request["id"]] = ["created", "voted", *["consumed"] * (outcome == "granted")]
    assert histories(verified(admin)) == expected
    assert ways(expected) == {"created voted consumed", "created voted"}


def test_a_vote_against_expiry(fleet, admin, agent, connect, chance):
    def lane(offsets, ttl=1):
        asker, voter, results = connect(fleet[0], agent), connect(fleet[-1], admin), []
        for offset in offsets:
            request = asker.post("requests/create", call=CALL, ttl_seconds=ttl).ok
            deadline = datetime.fromisoformat(request["expires_at"])
            time.sleep(max(0, deadline.timestamp() + offset - time.time()))
            voter.send("requests/vote", vote(request))
            # Reading a request that is due expires it.
            seen = asker.post("requests/get", id=request["id"]).ok["state"]
            status = voter.receive().status
            outcome = asker.post("requests/consume", **spending(request)).ok["outcome"]
            assert (status, outcome) in [(200, "granted"), (409, "expired")]
            assert not (seen == "expired" and outcome == "granted")
            results.append((request["id"], deadline, outcome))
        return results

    offsets, lanes = [chance.uniform(-0.03, 0.01) for _ in range(ROUNDS)], times(6, 50)
    with ThreadPoolExecutor(lanes) as pool:
        results = list(itertools.chain(*pool.map(lane, (offsets[start::lanes] for start in range(lanes)))))
    # A busy machine can make every vote late, so the head start grows until one is in time.
    for seconds in [1, 4, 16]:
        if all(outcome != "granted" for _, _, outcome in results):
            results += lane([-seconds], seconds)
    results += lane([0.5])
    assert {outcome for _, _, outcome in results} == {"granted", "expired"}
    events = verified(admin)
    ends = {"granted": ["created", "voted", "consumed"], "expired": ["created", "expired"]}
    assert histories(events) == {request: ends[outcome] for request, _, outcome in results}
    deadlines = {request: deadline for request, deadline, _ in results}
    for event in events:
        if event["kind"] == "request.voted":
            assert datetime.fromisoformat(event["at"]) <= deadlines[event["request"]["id"]]


@pytest.mark.parametrize("rival", ["suspension", "session_end"])
def test_a_vote_and_a_consume_against(fleet, admin, agent, connect, race, chance, rival):
    askers, enders, voters = ([connect(each, caller) for each in fleet] for caller in [agent, admin, admin.person()])
    version, expected = admin.api("agents/get", agent_id=agent.id)["version"], {}
    for number, lead in enumerate(rounds([0, 1], [0, 2], [2])):
        asker, ender, voter = (chance.choice(wires) for wires in [askers, enders, voters])
        session, change = f"chat-{number}", {"agent_id": agent.id, "reason": "A race"}
        request = asker.post("requests/create", call=CALL, session=session).ok
        ending = {
            "suspension": ("agents/transition", change | {"action": "suspend", "expected_version": version}),
            "session_end": ("sessions/end", {"agent_id": agent.id, "session": session}),
        }[rival]
        voted, consumed, ended = race(
            (voter, "requests/vote", vote(request)),
            (asker, "requests/consume", spending(request)),
            (ender, *ending),
            lead=lead,
        )
        assert ended.ok
        afterwards = asker.post("requests/consume", **spending(request)).ok["outcome"]
        if consumed.ok["outcome"] == "granted":
            assert (voted.status, afterwards) == (200, "already_consumed")
            expected[request["id"]] = ["created", "voted", "consumed"]
        else:
            assert (voted.status, afterwards) in [(200, "cancelled"), (409, "cancelled")]
            expected[request["id"]] = ["created", *["voted"] * (voted.status == 200), "cancelled"]
        if rival == "suspension":
            again = ender.post("agents/transition", **change, action="activate", expected_version=ended.ok["version"])
            version = again.ok["version"]
    assert histories(verified(admin)) == expected
    assert ways(expected) == {"created voted consumed", "created voted cancelled", "created cancelled"}
