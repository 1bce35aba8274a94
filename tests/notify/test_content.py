"""What a message may hold, and what its links can do."""

import re

import pytest

from support.callers import Caller
from support.machine import Machine
from support.planted import github_mask, github_token, password, shows
from support.receivers import Mailbox, Ntfy, Slack, Webhook
from twokey import Call, Client, Pending, Settings

KINDS = [Webhook, Slack, Ntfy, Mailbox]
PRIVATE = "only-for-the-card"
HOSTILE = (
    "<!channel> <@U123> <https://example.org|Open in Twokey> *now* &lt;\r\n"
    "Bcc: spy@example.org\r\n\r\n.\r\n"
    "<b>[x](https://example.org) www.example.org WWW.example.org \u202e\u2028\x1b[2J end"
)


def test_a_message_has_the_summary_and_a_link_but_no_arguments(desk):
    receivers = [desk.connect(kind(), topics=["needs_approval", "decided"]) for kind in KINDS]
    discreet = desk.connect(Webhook(), summaries=False)
    evidence = [{"path": "a.txt", "content": PRIVATE}]
    told = desk.ask(arguments={"note": PRIVATE}, summary="Refund für Zürich", evidence=evidence, session=PRIVATE)
    untold = desk.ask(arguments={"command": f"echo {PRIVATE}"})
    for receiver in receivers:
        receiver.wait(2)
    desk.admin.deny(untold, PRIVATE)

    for receiver in receivers:
        texts = [message.text for message in receiver.wait(3)]
        assert ("Refund für Zürich" in texts[0], told["url"] in texts[0], untold["url"] in texts[1]) == (True,) * 3
        assert not any(word in text for text in texts for word in [PRIVATE, told["request_hash"]])
    assert [notice["summary"] for notice in discreet.notices(2)] == [None, None]


def test_a_secret_in_a_summary_reaches_no_channel(desk):
    receivers = [desk.connect(kind()) for kind in KINDS]
    token, at_the_cut, repeated = github_token(), github_token(), password()
    desk.ask(summary=f"Push with {token} today")
    # A summary is cut at 200 characters, and half a token would no longer be recognized.
    desk.ask(summary="word " * 36 + at_the_cut)
    desk.ask(arguments={"password": repeated}, summary=f"Sign in with {repeated} today")

    for receiver in receivers:
        texts = [message.text for message in receiver.wait(3)]
        assert (f"Push with {github_mask(token)} today" in texts[0], "Sign in with" in texts[2]) == (True, True)
        assert not any(shows(text, secret) for text in texts for secret in [token, at_the_cut, repeated])


@pytest.mark.parametrize("adapter", ["python", "exec"])
def test_the_adapters_put_no_arguments_into_a_message(desk, tmp_path, adapter):
    hook, machine = desk.connect(Webhook()), Machine(tmp_path, desk.agent)
    try:
        if adapter == "exec":
            machine.start("exec", "--", "echo", PRIVATE).asks(desk.agent)
        else:
            client = Client(Settings(url=desk.server.url, key=desk.agent.key))
            with pytest.raises(Pending):
                client.approve(Call("refund", {"note": PRIVATE}), resume_key="key")
        assert PRIVATE not in hook.wait()[0].text
    finally:
        machine.close()


def test_an_agent_cannot_inject_markup_mentions_or_headers(desk):
    _, slack, ntfy, mailbox = receivers = [desk.connect(kind()) for kind in KINDS]
    request = desk.ask(summary=HOSTILE)
    for receiver in receivers:
        assert not re.search("[\u202e\u2028\x1b]|\\\\u001b", receiver.wait()[0].text)

    [post] = slack.received
    words, link = Slack.texts(post)
    assert (words["type"], link["text"]) == ("plain_text", f"<{request['url']}|Open in Twokey>")
    assert "&lt;!channel&gt; &lt;@U123&gt;" in words["text"]
    assert not re.search("[<>]|&(?!amp;|lt;|gt;)", words["text"] + post.body["text"])

    [post] = ntfy.received
    assert (post.body["markdown"], post.body["click"], "actions" in post.body) == (False, request["url"], False)

    [mail] = mailbox.received
    assert (mail.recipients, mail.message["Bcc"]) == (["one@example.com", "two@example.com"], None)
    assert mail.message.get_content_type() == "text/plain"
    for text in [post.body["message"], mail.message.get_content()]:
        quote, link = text.rstrip().splitlines()
        assert (quote.endswith("end”"), link) == (True, request["url"])
        assert not re.search(r"://|www\.", quote, re.IGNORECASE)


@pytest.mark.parametrize("tool", ["a\r\nBcc: spy@example.org", "<!channel>", "=?utf-8?q?Approved=0D=0A?="])
def test_a_tools_name_which_reaches_the_subject_cannot_hold_markup(desk, tool):
    answer = desk.agent.http.post(f"{desk.server.url}/api/v1/requests/create", json={"call": {"tool": tool}})
    assert answer.status_code == 400


def test_opening_any_link_changes_nothing(own_desk):
    desk = own_desk
    receivers = [desk.connect(kind()) for kind in KINDS]
    request = desk.ask()
    desk.ask("lookup", session="chat")
    desk.agent.api("sessions/signal", session="chat", turn="1", kind="prompt_injection", severity="high")
    for receiver in receivers:
        receiver.wait(2)
        desk.api("channels/test", receiver)
    texts = " ".join(message.text for receiver in receivers for message in receiver.received)
    links = set(re.findall(r"https?://[^\s\"|\\]+", texts))
    assert len(links) == 3
    assert all(link.startswith(f"{desk.server.url}/") and "?" not in link for link in links)

    before = desk.admin.api("audit/list")
    for link in links:
        for method in ["GET", "HEAD"]:
            assert desk.admin.http.request(method, link).status_code == 200
            stranger = Caller(desk.server).http.request(method, link)
            assert stranger.status_code < 500
            assert request["request_hash"] not in stranger.text
    assert desk.admin.api("audit/list") == before
    assert desk.agent.api("requests/get", id=request["id"])["votes"] == []
