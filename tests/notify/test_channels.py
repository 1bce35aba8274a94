"""Setting channels up: who may, what is kept secret, and the test button."""

import json

import pytest

from support.certificates import Authority
from support.listener import Reply
from support.receivers import Mailbox, Ntfy, Slack, Webhook


def test_secrets_are_in_neither_the_database_nor_an_answer_nor_the_log(desk):
    hook = desk.connect(Webhook(Reply(200), Reply(500)))
    receivers = [hook, *(desk.connect(each) for each in [Slack(), Ntfy(), Mailbox()])]
    answers = [*desk.channels.values(), *(desk.api("channels/test", each) for each in receivers)]
    assert [answer["delivery"]["state"] for answer in answers[4:]] == ["delivered"] * 4
    desk.ask()
    desk.failure(hook)
    for receiver in receivers:
        answers += [desk.api("channels/update", receiver, destination=receiver.destination), desk.history(receiver)]
    answers += [desk.admin.api(operation) for operation in ["channels/list", "audit/list", "policy/export"]]
    pages = [desk.admin.http.get(f"{desk.server.url}/{page}") for page in ["settings", "downloads/log.jsonl"]]
    assert [page.status_code for page in pages] == [200, 200]

    database = b"".join(file.read_bytes() for file in desk.server.data.glob("twokey.db*"))
    assert desk.channels[hook]["name"].encode() in database
    assert "a notification was not delivered" in desk.server.log.read_text()
    for place in [database, json.dumps(answers).encode(), desk.server.log.read_bytes(), *(p.content for p in pages)]:
        for secret in [hook.key.removeprefix("whsec_"), *(receiver.secret for receiver in receivers)]:
            assert secret.encode() not in place


def test_a_signing_secret_that_twokey_makes_is_shown_once(desk):
    hook = Webhook()
    del hook.destination["webhook"]["secret"]
    hook.key = desk.channels[desk.connect(hook)]["secret"]
    assert desk.api("channels/update", hook, summaries=False)["secret"] is None
    assert desk.api("channels/test", hook)["delivery"]["state"] == "delivered"
    assert hook.wait()[0].body["type"] == "test"


def test_only_admins_manage_channels(desk):
    hook = desk.connect(Webhook())
    known = {"channel_id": desk.channels[hook]["id"]}
    bodies = {"channels/create": {"name": "Mine", "destination": hook.destination}, "channels/list": {}}
    bodies |= dict.fromkeys(["channels/update", "channels/test", "channels/delete", "deliveries/list"], known)
    for caller in [desk.admin.person("operator", "auditor"), desk.agent]:
        for operation, body in bodies.items():
            assert caller.http.post(f"{desk.server.url}/api/v1/{operation}", json=body).status_code == 403
    assert not hook.received


def test_the_test_button_warns_until_the_public_url_is_not_loopback(own_desk):
    ntfy = own_desk.connect(Ntfy())
    assert "--public-url" in own_desk.api("channels/test", ntfy)["warning"]
    own_desk.server.stop()
    own_desk.server.variables["TWOKEY_PUBLIC_URL"] = "http://twokey.example.com"
    own_desk.server.start()
    assert own_desk.api("channels/test", ntfy)["warning"] is None
    assert [post.body["click"] for post in ntfy.received] == [f"{own_desk.server.url}/", "http://twokey.example.com/"]


def test_another_credential_secret_means_entering_destinations_again(own_desk):
    hook = own_desk.connect(Webhook())
    own_desk.server.stop()
    own_desk.server.variables["TWOKEY_CREDENTIAL_SECRET"] = "another secret of at least 32 bytes"
    own_desk.server.start()
    assert "Enter it again" in own_desk.api("channels/test", hook)["delivery"]["error"]
    own_desk.api("channels/update", hook, destination=hook.destination)
    assert own_desk.api("channels/test", hook)["delivery"]["state"] == "delivered"


def test_a_webhook_is_sent_over_https(desk, authority):
    hook = desk.connect(Webhook(tls=authority.server()))
    request = desk.ask()
    assert hook.destination["webhook"]["url"].startswith("https://")
    assert [notice["request_id"] for notice in hook.notices(1)] == [request["id"]]


@pytest.mark.parametrize("flaw", ["unknown_authority", "other_name"])
def test_nothing_goes_to_a_webhook_that_is_not_proven(desk, authority, tmp_path, flaw):
    tls = Authority(tmp_path).server() if flaw == "unknown_authority" else authority.server("127.0.0.2")
    hook = desk.connect(Webhook(tls=tls))
    delivery = desk.api("channels/test", hook)["delivery"]
    assert (delivery["state"], hook.received) == ("failed", [])
    assert "certificate" in delivery["error"]


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_mail_is_sent_encrypted_and_signed_in(desk, authority, security):
    mailbox = desk.connect(Mailbox(security, authority.server()))
    assert desk.api("channels/test", mailbox)["delivery"]["error"] is None
    [mail] = mailbox.received
    assert (mail.is_encrypted, mail.sender, mailbox.logins) == (True, "twokey@example.com", [b"twokey"])
    assert mail.message["Subject"] == "[Twokey] A test message from Twokey"


@pytest.mark.parametrize("flaw", ["no_starttls", "unknown_authority", "other_name"])
def test_no_password_goes_to_a_mail_server_that_is_not_proven(desk, authority, tmp_path, flaw):
    tls = {"unknown_authority": Authority(tmp_path).server(), "other_name": authority.server("127.0.0.2")}.get(flaw)
    mailbox = desk.connect(Mailbox("starttls", tls))
    assert desk.api("channels/test", mailbox)["delivery"]["state"] == "failed"
    assert (mailbox.logins, mailbox.received) == ([], [])
