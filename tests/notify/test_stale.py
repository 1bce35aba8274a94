"""A message says what is true when it is sent."""

import pytest

from support.listener import Held, Reply
from support.receivers import Ntfy, Slack, Webhook
from support.server import eventually

TOPICS = ["needs_approval", "needs_second_approval", "decided"]


def held_up(desk, kind, *later, **channel):
    """A receiver whose first message is under way, so that what follows piles up until the release."""
    held = Held(Reply(200))
    receiver = desk.connect(kind(held, *later), **channel)
    desk.ask("first")
    held.wait()
    return receiver, held.release


def told(post):
    return [(notice["tool"], notice["type"]) for notice in post.body["data"]["notices"]]


def test_a_digest_leaves_out_what_no_longer_waits_and_names_each_request_once(desk):
    second = desk.admin.person()
    hook, release = held_up(desk, Webhook)
    desk.admin.approve(desk.ask("approved"))
    desk.admin.deny(desk.ask("denied"))
    desk.agent.api("requests/cancel", id=desk.ask("cancelled")["id"])
    second.approve(desk.admin.approve(desk.ask("wire")))
    desk.admin.approve(desk.ask("wire"))
    desk.ask("waiting")
    release()

    digest = hook.wait(2)[1]
    assert told(digest) == [("wire", "needs_second_approval"), ("waiting", "needs_approval")]
    assert [delivery["notices"] for delivery in desk.history(hook)] == [1, 2]


def test_a_channel_that_hears_of_decisions_gets_only_the_decision(desk):
    hook, release = held_up(desk, Webhook, topics=TOPICS)
    desk.admin.approve(desk.ask("approved"))
    desk.admin.deny(desk.ask("denied"))
    desk.ask("waiting")
    release()
    assert told(hook.wait(2)[1]) == [("approved", "decided"), ("denied", "decided"), ("waiting", "needs_approval")]


def test_a_webhooks_digest_keeps_its_shape_with_one_notice_left(desk):
    hook, release = held_up(desk, Webhook)
    for _ in range(4):
        desk.admin.deny(desk.ask())
    desk.ask("waiting")
    release()
    digest = hook.wait(2)[1]
    assert (digest.body["type"], told(digest)) == ("digest", [("waiting", "needs_approval")])


@pytest.mark.parametrize(("kind", "count"), [(Webhook, 5), (Slack, 5), (Slack, 1), (Ntfy, 1)])
def test_a_message_with_nothing_left_to_say_is_not_sent(desk, kind, count):
    receiver, release = held_up(desk, kind)
    decided = [desk.admin.deny(desk.ask()) for _ in range(count)]
    release()
    later = desk.ask("later")
    assert later["url"] in receiver.wait(2)[1].text
    assert not any(request["url"] in post.text for request in decided for post in receiver.received)
    assert [delivery["notices"] for delivery in desk.history(receiver)] == [1, 1]


def test_a_webhook_gets_every_notice_that_comes_by_itself(desk):
    hook, release = held_up(desk, Webhook)
    desk.admin.deny(desk.ask("denied"))
    release()
    assert [notice["tool"] for notice in hook.notices(2)] == ["first", "denied"]


def test_each_try_looks_again(desk):
    tries = [Held(Reply(500)), Held(Reply(500))]
    hook, release = held_up(desk, Webhook, *tries)
    requests = [desk.ask(f"tool{number}") for number in range(5)]
    release()
    for held, decided in zip(tries, [requests[:3], requests[3:]], strict=True):
        held.wait()
        for request in decided:
            desk.admin.deny(request)
        held.release()

    assert "500" in desk.delivery(hook, "failed")["error"]
    assert [len(told(post)) for post in hook.received[1:]] == [5, 2]
    desk.ask("later")
    assert eventually(lambda: hook.received[3:], "the next message")[0].body["data"]["tool"] == "later"
