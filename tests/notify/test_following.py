"""Taking the whole log into another system."""

import json
import subprocess

from support.listener import Reply
from support.receivers import Mailbox, Webhook
from support.server import binary, environment, eventually


def log_of(admin, after=0):
    return admin.api("audit/list", after=after, limit=500)["items"]


def test_a_webhook_gets_every_event_in_order_though_it_refuses_a_message(own_desk):
    desk = own_desk
    hook = desk.connect(Webhook(*[Reply(400)] * 3), topics=["event"])
    for attempts in [1, 2, 3]:
        desk.ask("lookup", {"order": "a private number"})
        eventually(lambda n=attempts: [d for d in desk.history(hook) if d["attempts"] >= n and d["error"]], "a refusal")
        desk.api("channels/update", hook, summaries=True)

    def taken():
        return [event for post in hook.wait(4)[3:] for event in post.body["data"]["events"]]

    eventually(lambda: taken()[-1]["seq"] == log_of(desk.admin)[-1]["seq"], "the last event")
    assert taken()[0]["kind"] == "channel.created"
    assert taken() == [entry["event"] for entry in log_of(desk.admin, taken()[0]["seq"] - 1)]
    assert "private" not in json.dumps(taken())


def test_the_topic_starts_when_it_is_turned_on_and_is_only_for_webhooks(own_desk):
    desk = own_desk
    hook, mailbox = desk.connect(Webhook(), topics=["decided"]), desk.connect(Mailbox())
    desk.ask("lookup")
    desk.api("channels/update", hook, topics=["event"])
    assert [event["kind"] for event in hook.wait()[0].body["data"]["events"]] == ["channel.changed"]
    change = {"channel_id": desk.channels[mailbox]["id"], "topics": ["event"]}
    assert desk.admin.http.post(f"{desk.server.url}/api/v1/channels/update", json=change).status_code == 400


def test_a_webhook_that_moves_keeps_its_secret(desk):
    old, new = desk.connect(Webhook()), Webhook()
    new.key, moved = old.key, {"webhook": {"url": new.destination["webhook"]["url"]}}
    assert desk.api("channels/update", old, destination=moved)["secret"] is None
    assert desk.api("channels/test", old)["delivery"]["state"] == "delivered"
    assert desk.api("channels/update", old, destination=moved)["secret"] not in [None, old.key]
    new.close()


def test_follow_resumes_where_it_stopped_and_outlasts_the_server(own_desk, tmp_path):
    desk = own_desk
    token = desk.admin.api("tokens/create", name="t")["token"]
    variables = environment(TWOKEY_URL=desk.server.url, TWOKEY_TOKEN=token, XDG_CONFIG_HOME=str(tmp_path))
    command = [binary(), "audit", "follow"]

    def once(*options):
        return subprocess.run([*command, "--once", *options], env=variables, capture_output=True, timeout=60)

    desk.ask(summary="Odd \u009b\u2028\U0001f600 text")
    printed = once().stdout
    assert printed.isascii()
    assert [json.loads(line) for line in printed.splitlines()] == log_of(desk.admin)
    assert once().stdout == b""

    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as follower:
        try:
            first = desk.ask()
            assert json.loads(follower.stdout.readline())["request_id"] == first["id"]
            desk.server.stop()
            assert b"Trying again" in follower.stderr.readline()
            desk.server.start()
            second = desk.ask()
            assert json.loads(follower.stdout.readline())["request_id"] == second["id"]
        finally:
            follower.kill()

    [state] = (tmp_path / "twokey").glob("audit-*.json")
    state.write_text(json.dumps({"seq": 2, "digest": "of another log"}))
    refused = once()
    assert (refused.returncode, refused.stdout, b"a restored one" in refused.stderr) == (1, b"", True)
    assert json.loads(once("--after", "2").stdout.splitlines()[0])["seq"] == 3
