"""At least once, in order, and without holding anything else up."""

import pytest

from support.listener import Held, Reply
from support.receivers import Mailbox, Ntfy, Slack, Webhook


def ids(posts):
    return [post.headers["webhook-id"] for post in posts]


def test_a_crash_during_a_try_repeats_it_and_loses_nothing(own_desk):
    held = Held(Reply(200))
    hook = own_desk.connect(Webhook(held))
    first = own_desk.ask()
    hook.wait()
    second = own_desk.ask()
    own_desk.server.kill()
    own_desk.server.start()

    cut_off, repeated, following = hook.wait(3)
    assert (ids([cut_off]), cut_off.raw) == (ids([repeated]), repeated.raw)
    assert [post.body["data"]["request_id"] for post in [repeated, following]] == [first["id"], second["id"]]
    assert ids([repeated, following]) == [delivery["id"] for delivery in own_desk.history(hook)]


def test_tries_back_off_and_obey_retry_after(desk):
    failing = desk.connect(Webhook(Reply(500), Reply(404)))
    busy = desk.connect(Slack(Reply(429, headers={"Retry-After": "5"})))
    desk.ask()
    assert "429" in desk.failure(busy)

    first, second, third = posts = failing.wait(3)
    assert (second.at - first.at >= 2, third.at - second.at >= 4) == (True, True)
    assert len(set(ids(posts))) == 1
    assert len({post.headers["webhook-signature"] for post in posts}) == 3
    first, second = busy.wait(2)
    assert second.at - first.at >= 5
    delivered = desk.delivery(failing, "delivered")
    assert (delivered["attempts"], delivered["error"], delivered["next_try_at"]) == (3, None, None)


def test_a_message_that_is_refused_three_times_makes_way_for_the_next(desk):
    hook = desk.connect(Webhook(*[Reply(413)] * 3))
    for tool in ["refused", "next"]:
        desk.ask(tool)
    assert [notice["tool"] for notice in hook.notices(4)] == ["refused", "refused", "refused", "next"]
    assert desk.history(hook)[0]["state"] == "failed"


def test_410_switches_a_channel_off_and_what_it_missed_is_never_sent(desk):
    hook = desk.connect(Webhook(Reply(410)))
    desk.ask("refused")
    assert "410" in desk.delivery(hook, "failed")["error"]
    listed = desk.admin.api("channels/list")["items"]
    assert [channel["enabled"] for channel in listed if channel["id"] == desk.channels[hook]["id"]] == [False]
    desk.ask("missed")
    desk.api("channels/update", hook, enabled=True)
    desk.ask("later")
    assert [notice["tool"] for notice in hook.notices(2)] == ["refused", "later"]


def test_a_hanging_channel_holds_up_neither_another_nor_a_request(desk):
    hanging, sound = desk.connect(Webhook(Held(Reply(200)))), desk.connect(Webhook())
    desk.ask()
    hanging.wait()
    request = desk.admin.approve(desk.ask())
    assert desk.agent.api("requests/consume", id=request["id"], call=request["call"])["outcome"] == "granted"
    assert sound.notices(2)[1]["request_id"] == request["id"]
    assert [delivery["state"] for delivery in desk.history(hanging)] == ["waiting"]


def test_a_burst_becomes_one_digest(desk):
    # Held until the burst is over, so that the test's own pace cannot split it.
    held = Held(Reply(200))
    hook, slack, ntfy = receivers = [desk.connect(kind(held)) for kind in [Webhook, Slack, Ntfy]]
    desk.ask()
    for receiver in receivers:
        receiver.wait()
    burst = [desk.ask(summary="🧾<" * 300)["id"] for _ in range(40)]
    held.release()

    digest = hook.wait(2)[1].body
    assert (digest["type"], digest["data"]["title"]) == ("digest", "Digest: 40 to approve")
    assert [notice["request_id"] for notice in digest["data"]["notices"]] == burst
    assert "And 30 more." in slack.wait(2)[1].text
    assert ntfy.wait(2)[1].body["title"] == "Digest: 40 to approve"
    for receiver in receivers:
        assert [delivery["notices"] for delivery in desk.history(receiver)] == [1, 40]


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_not_followed(desk, status):
    elsewhere = desk.connect(Webhook())
    hook = desk.connect(Webhook(Reply(status, headers={"Location": elsewhere.destination["webhook"]["url"]})))
    delivery = desk.api("channels/test", hook)["delivery"]
    assert (delivery["state"], len(hook.received), elsewhere.received) == ("failed", 1, [])
    assert "Redirects are not followed" in delivery["error"]


def test_a_corrected_destination_gets_what_was_waiting(desk):
    mailbox = Mailbox()
    right = mailbox.destination
    mailbox.destination = {"email": right["email"] | {"password": "wrong"}}
    desk.connect(mailbox)
    request = desk.ask()
    assert "535" in desk.failure(mailbox)
    desk.api("channels/update", mailbox, destination=right)
    [mail] = mailbox.wait()
    assert request["url"] in mail.text
    assert mail.message["Message-ID"].startswith(f"<{desk.history(mailbox)[0]['id']}@")
    assert desk.delivery(mailbox, "delivered")["attempts"] > 1
