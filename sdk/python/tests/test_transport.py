"""How the flows are driven. The faults that both packages meet are in sdk/tests."""

import asyncio

from support.relay import Reply
from support.server import eventually
from twokey import AsyncClient, Call, Client, Settings

MAIL = Call("mail.send", {"to": "team@example.com"})
LOOKUP = Call("lookup")


def test_overload_is_retried_no_sooner_than_asked(agent, relay, monkeypatch):
    pauses = []
    monkeypatch.setattr("twokey._transport.time", type("Clock", (), {"sleep": pauses.append}))
    relay.faults["requests/create"] += [lambda _: Reply(503), lambda _: Reply(429, headers={"Retry-After": "3"})]
    assert Client(Settings(retry_seconds=60)).run(LOOKUP, lambda: "done") == "done"
    assert 0 < pauses[0] < pauses[1] == 3


def test_cancelling_the_task_again_and_again_still_cancels_the_request(agent, relay):
    async def give_up():
        task = asyncio.create_task(AsyncClient().approve(MAIL))
        await asyncio.to_thread(eventually, lambda: relay.seen["requests/wait"], "the wait")
        # As a cancel scope does, again at every chance.
        while task.cancel():  # noqa: ASYNC110
            await asyncio.sleep(0)
        return task.cancelled()

    assert asyncio.run(give_up())
    assert agent.request("cancelled")["reason_code"] == "request_cancelled"
