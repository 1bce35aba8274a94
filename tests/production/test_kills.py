"""SIGKILL under load."""

import random
import threading
import time
import uuid

from production.calls import CALL, spending, vote
from production.length import times
from production.log import histories, verified
from production.wire import BROKEN, Wire
from support.callers import Person
from support.server import eventually


class Worker:
    """Runs cycles, each call at any replica, and sends a call again until it is answered."""

    def __init__(self, fleet, agent, person, seed):
        self._chance = random.Random(seed)
        self._agent, self._person = ([Wire(each.url, caller) for each in fleet] for caller in [agent, person])
        self.finished, self.cut_off = [], 0

    def _call(self, wires, operation, **body):
        """The answer, and whether an earlier try may have been committed."""
        limit, is_retry = time.monotonic() + 120, False
        while time.monotonic() < limit:
            wire = self._chance.choice(wires)
            try:
                answer = wire.post(operation, **body)
                if answer.status != 503:
                    return answer, is_retry
            except BROKEN as failure:
                self.cut_off += not isinstance(failure, ConnectionRefusedError)
                wire.close()
            is_retry = True
            time.sleep(0.03)
        raise TimeoutError(operation)

    def _cycle(self):
        request = self._call(self._agent, "requests/create", call=CALL, idempotency_key=str(uuid.uuid4()))[0].ok
        voted, is_retry = self._call(self._person, "requests/vote", **vote(request))
        assert voted.status == 200 or (voted.status == 409 and is_retry), voted
        outcomes = [
            self._call(self._agent, "requests/consume", **spending(request), attempt_id=str(uuid.uuid4()))[0].ok
            for _ in range(2)
        ]
        assert [each["outcome"] for each in outcomes] == ["granted", "already_consumed"]
        self.finished.append(request["id"])

    def run(self, stop):
        try:
            while not stop.is_set():
                self._cycle()
        finally:
            for wire in self._agent + self._person:
                wire.close()


def test_nothing_acknowledged_is_lost_or_granted_twice(fleet, chance, background, cleanup):
    admin = Person(fleet[0], "admin")
    agent, stop = admin.agent(), threading.Event()
    cleanup.callback(stop.set)
    workers = [Worker(fleet, agent, admin, chance.random()) for _ in range(8)]
    runs = [background(worker.run, stop) for worker in workers]

    def progress():
        for run in runs:
            assert not run.done(), run.result()
        return sum(len(worker.finished) for worker in workers)

    kills = times(6, 200)
    for _ in range(kills):
        so_far = progress()
        eventually(lambda so_far=so_far: progress() > so_far, "a cycle to finish")
        time.sleep(chance.uniform(0, 0.05))
        victim = chance.choice(fleet)
        victim.kill()
        victim.start()
    stop.set()
    for run in runs:
        run.result(180)

    assert sum(worker.cut_off for worker in workers) >= kills
    finished = [request for worker in workers for request in worker.finished]
    assert histories(verified(admin)) == {request: ["created", "voted", "consumed"] for request in finished}
    assert set(agent.states()) == {"consumed"}
