"""A mail server that does not take every recipient."""

import pytest

from support.receivers import Mailbox
from support.server import eventually

ONE, TWO = "one@example.com", "two@example.com"
UNKNOWN, LATER = "550 5.1.1 No such user", "450 4.2.0 Try again later"


@pytest.fixture
def mailbox(desk):
    return desk.connect(Mailbox())


@pytest.mark.parametrize(("number", "refused", "other"), [(1, ONE, TWO), (2, TWO, ONE)])
def test_a_refused_recipient_keeps_no_mail_from_the_others(desk, mailbox, number, refused, other):
    mailbox.refusals[refused] = [UNKNOWN] * 3
    for count in [1, 2]:
        request = desk.ask()
        mail = mailbox.wait(count)[-1]
        assert (mail.recipients, request["url"] in mail.text) == ([other], True)
    assert desk.api("channels/test", mailbox)["delivery"]["state"] == "delivered"
    eventually(lambda: all(each["state"] == "delivered" for each in desk.history(mailbox)), "the deliveries")
    for delivery in desk.history(mailbox):
        assert (delivery["attempts"], delivery["next_try_at"]) == (1, None)
        assert f"recipient {number}" in delivery["error"]
        assert "No such user" in delivery["error"]
    assert len(mailbox.received) == 3


def test_a_recipient_that_is_put_off_once_gets_the_mail_and_nobody_gets_it_twice(desk, mailbox):
    mailbox.refusals[TWO] = [LATER]
    desk.ask()
    delivery = desk.delivery(mailbox, "delivered")
    assert (delivery["attempts"], delivery["error"]) == (2, None)
    assert [mail.recipients for mail in mailbox.received] == [[ONE, TWO]]


def test_a_recipient_that_is_always_put_off_is_left_out_at_the_third_try(desk, mailbox):
    mailbox.refusals[ONE] = [LATER] * 10
    desk.ask()
    delivery = desk.delivery(mailbox, "delivered")
    assert (delivery["attempts"], "recipient 1" in delivery["error"]) == (3, True)
    assert [mail.recipients for mail in mailbox.received] == [[TWO]]


def test_a_mail_that_nobody_may_get_waits_until_somebody_may(desk, mailbox):
    mailbox.refusals = {ONE: [UNKNOWN] * 10, TWO: [UNKNOWN] * 10}
    request = desk.ask()
    assert "550" in desk.failure(mailbox)
    assert ([each["state"] for each in desk.history(mailbox)], mailbox.received) == (["waiting"], [])
    assert desk.api("channels/test", mailbox)["delivery"]["state"] == "failed"

    desk.api(
        "channels/update", mailbox, destination={"email": mailbox.destination["email"] | {"to": ["new@example.com"]}}
    )
    assert desk.delivery(mailbox, "delivered")["error"] is None
    [mail] = mailbox.received
    assert (mail.recipients, request["url"] in mail.text) == (["new@example.com"], True)
