"""Proposals and changes of access, as channels hear of them."""

import pytest

from support.receivers import Mailbox, Ntfy, Slack, Webhook

ANY_AGENT = {"agent_ids": []}
TEXT_KINDS = [Slack, Ntfy, Mailbox]


@pytest.fixture
def desk(own_desk):
    """A second admin, and a channel without a route, would reach into the other tests of a shared server."""
    return own_desk


def test_a_proposal_is_told_by_default(desk):
    admin = desk.admin
    admin.person("admin")
    prohibition = admin.api("prohibitions/create", tool="ledger.*")
    hook, *readers = (desk.connect(kind(), ANY_AGENT) for kind in [Webhook, *TEXT_KINDS])
    unsubscribed = desk.connect(Webhook(), ANY_AGENT, topics=["needs_approval"])
    proposal = admin.propose("prohibitions/revoke", prohibition_id=prohibition["id"])

    [notice] = hook.notices(1)
    [event] = admin.api("audit/list", kind="proposal.created")["items"]
    assert (notice["type"], notice["seq"], notice["proposal_id"]) == ("proposal", event["seq"], proposal["id"])
    assert notice["url"] == proposal["url"] == f"{desk.server.url}/proposals/{proposal['id']}"
    assert (notice["agent_id"], notice["agent_code"]) == (None, None)
    for receiver in [hook, *readers]:
        [message] = receiver.wait()
        assert proposal["url"] in message.text
        assert proposal["proposal_hash"] not in message.text

    # Asking again makes no second proposal. Delivery is in order, so the request shows that nothing else was sent.
    assert admin.propose("prohibitions/revoke", prohibition_id=prohibition["id"])["id"] == proposal["id"]
    desk.ask()
    assert [each["type"] for each in hook.notices(2)] == ["proposal", "needs_approval"]
    assert [each["type"] for each in unsubscribed.notices(1)] == ["needs_approval"]


def test_a_new_account_is_told_to_channels_that_ask_for_it(desk):
    hook, *readers = (desk.connect(kind(), ANY_AGENT, topics=["access_change"]) for kind in [Webhook, *TEXT_KINDS])
    usual = desk.connect(Webhook(), ANY_AGENT)
    link = desk.admin.api("users/invite", username="newcomer", roles=["operator"])

    notice = hook.notices(1)[0]
    event = desk.admin.api("audit/list", kind="user.created")["items"][0]
    assert (notice["type"], notice["seq"], notice["agent_id"]) == ("access_change", event["seq"], None)
    for receiver in [hook, *readers]:
        text = receiver.wait()[0].text
        assert ("newcomer" in text, desk.server.url in text) == (True, True)
        assert link["url"].partition("token=")[2] not in text

    desk.ask()
    assert [each["type"] for each in usual.notices(1)] == ["needs_approval"]


def test_a_new_key_is_routed_by_its_agent_alone(desk):
    stranger = desk.admin.agent()
    hook = desk.connect(Webhook(), {"risks": ["critical"], "environments": ["production"]}, topics=["access_change"])
    desk.admin.api("keys/create", agent_id=stranger.id, name="foreign")
    key = desk.admin.api("keys/create", agent_id=desk.agent.id, name="laptop")["key"]

    [notice] = hook.notices(1)
    code = desk.agent.api("agents/get")["code"]
    assert (notice["type"], notice["agent_id"], notice["agent_code"]) == ("access_change", desk.agent.id, code)
    assert key not in hook.received[0].text
