"""A release's database opens whole, on SQLite and on PostgreSQL."""

import json

import pytest

from frozen import answers
from frozen.passkey import Passkey
from frozen.release import bearer, console, events_in, releases, signed_in, succeed
from support.callers import Caller
from support.server import PASSWORD

TEN_YEARS = 3653 * 86_400
FIRST_RELEASE = pytest.mark.parametrize("release", releases()[:1], ids=lambda release: release.version)


def changes(lines):
    """Each export is itself logged."""
    return [line for line in lines if line["event"]["kind"] != "log.downloaded"]


def test_every_recorded_answer_is_still_given(opened, release):
    changed = []
    for each in release.json("answers.json"):
        answer = answers.given(opened.browser, each["operation"], each["body"])
        if release.version == "0.1.0" and each["body"].get("exceptions"):
            # It had no such exception. The changelog has the upgrade step.
            answer["items"] = [item for item in answer["items"] if item["exception"] != "access_change"]
        changed += answers.differences(each["answer"], answer, f"{each['operation']} {json.dumps(each['body'])}")
    assert not changed, "\n".join(changed)
    for name, columns in answers.columns(opened.browser).items():
        assert columns[: len(opened.facts["columns"][name])] == opened.facts["columns"][name]


def test_people_and_agents_get_in_as_before(opened):
    facts, server = opened.facts, opened.server
    for username in facts["passwords"]:
        assert opened.person(username).api("auth/me")["username"] == username
    assert opened.browser.api("auth/me")["username"] == opened.reader.api("auth/me")["username"] == "admin"
    codes = [bearer(server, facts["bearers"][name]).api("agents/get")["code"] for name in ["coder", "credential"]]
    assert codes == ["CODER", "CLERK"]

    visitor, passkey = Caller(server), facts["passkey"]
    touch = Passkey(passkey["seed"]).sign(console(visitor, "login_challenge"), passkey["user_id"])
    assert console(visitor, "login", **touch)["id"] == passkey["user_id"]
    joined = console(Caller(server), "join", token=facts["invitation"], password="a password chosen much later")
    assert joined["username"] == "operator-3"

    for token in facts["revoked"].values():
        with pytest.raises(AssertionError, match="unauthenticated"):
            bearer(server, token).api("audit/checkpoint")
    with pytest.raises(AssertionError, match="unauthenticated"):
        signed_in(server, **facts["disabled"])


@FIRST_RELEASE
def test_stored_accounts_count_as_separate_people(opened):
    admin = opened.browser
    stored = {user["username"]: user["unconfirmed"] for user in admin.api("users/list")["items"]}
    assert stored == dict.fromkeys(["admin", "auditor-1", "operator-1", "operator-2", "operator-3"])

    # They still do once the instance has two admins, unlike an account that is made after that.
    admin.api("users/create", username="second-admin", password=PASSWORD, roles=["admin"])
    later = admin.api("users/create", username="later", password=PASSWORD, roles=["operator"])
    assert later["unconfirmed"]["by"] == ["admin"]
    assert [user["username"] for user in admin.api("users/list")["items"] if user["unconfirmed"]] == ["later"]
    request = opened.agent.api("requests/create", call={"tool": "deploy"})
    vote = {"id": request["id"], "request_hash": request["request_hash"], "decision": "approve"}
    states = [voter.api("requests/vote", **vote)["state"] for voter in [opened.person("operator-1"), admin]]
    assert states == ["pending_approval", "authorized"]


def test_stored_tokens_read_and_change_policy_but_manage_no_accounts(opened):
    script = opened.reader
    scopes = {token["name"]: token["scopes"] for token in script.api("tokens/list")["items"]}
    assert scopes["scripts"] == scopes["lost"] == ["read", "policy"]
    assert script.api("prohibitions/create", tool="later")["tool"] == "later"
    with pytest.raises(AssertionError, match="forbidden"):
        script.api("users/create", username="later", password=PASSWORD, roles=["operator"])


def test_stored_changes_of_access_are_found_as_exceptions(opened):
    found = opened.reader.api("audit/list", exception="access_change", limit=500)["items"]
    assert {entry["exception"] for entry in found} == {"access_change"}
    assert {entry["kind"].partition(".")[0] for entry in found} == {"user", "group", "key", "token"}


def test_the_log_is_whole_and_grows_from_the_frozen_checkpoint(opened, release):
    frozen = events_in(release.folder / "log.jsonl")
    before = opened.verified_log()
    assert before[: len(frozen)] == frozen
    opened.approve(opened.browser, "pending")
    after = changes(opened.verified_log())
    assert (after[:-1], after[-1]["event"]["kind"]) == (changes(before), "request.voted")

    opened.verified_receipt("pending")

    listed = changes(opened.reader.api("audit/list", limit=500)["items"][::-1])
    assert [entry["event"] for entry in listed] == [line["event"] for line in after]


def test_every_request_replays_to_its_recorded_verdict(opened):
    for name, request_id in opened.facts["requests"].items():
        replay, is_erased = opened.reader.api("requests/replay", id=request_id), opened.request(name)["erased_at"]
        assert (name, replay["reproduced"], replay["altered"]) == (name, None if is_erased else True, [])
        if name in opened.facts["verdicts"]:
            assert (name, answers.verdicts(replay)) == (name, opened.facts["verdicts"][name])


def test_what_was_open_goes_on_and_is_spent_once(opened):
    admin, operator = opened.browser, opened.person("operator-1")
    with pytest.raises(AssertionError, match="conflict"):
        opened.approve(operator, "half_approved")
    assert opened.consume("pending") == opened.consume("half_approved") == "pending"
    for name in ["pending", "half_approved", "escalated"]:
        assert opened.approve(admin, name) == "authorized"
    batch = opened.agent.api("batches/get", id=opened.facts["batches"]["pending"])
    operator.api("batches/vote", id=batch["id"], batch_hash=batch["batch_hash"], decision="approve")

    approved = ["pending", "half_approved", "escalated", "batch_pending", "batch_confirmed", "authorized", "edited"]
    for name in [*approved, "allowed"]:
        assert (name, opened.consume(name), opened.consume(name)) == (name, "granted", "already_consumed")
    manual = opened.recorded("manual")
    assert opened.consume("manual") == "manual_only"
    assert operator.api("requests/claim", id=manual["id"], request_hash=manual["request_hash"])["state"] == "consumed"
    opened.verified_log()


def test_what_was_over_stays_over(opened):
    outcomes = {
        "already_consumed": ["consumed", "executed", "failed"],
        "denied": ["rejected", "denied_by_rule", "prohibited"],
        "cancelled": ["cancelled", "erased", "pruned"],
        "expired": ["expired"],
    }
    for outcome, names in outcomes.items():
        assert {name: opened.consume(name) for name in names} == dict.fromkeys(names, outcome)
    report = opened.agent.api("requests/complete", id=opened.recorded("consumed")["id"], status="executed")
    assert report["state"] == "executed"


def test_new_calls_meet_the_stored_policy_and_sessions(opened, release):
    def ask(tool="refund", arguments=None, **beside):
        return opened.agent.api("requests/create", call={"tool": tool, "arguments": arguments}, **beside)

    pending, body = opened.recorded("pending"), opened.facts["idempotent"]
    assert opened.agent.api("requests/create", **body)["id"] == pending["id"]
    again = opened.agent.api("requests/create", **body | {"idempotency_key": "another"})
    assert (again["id"] == pending["id"], again["request_hash"]) == (False, pending["request_hash"])

    assert ask(arguments={"cents": 5000})["reason_code"] == "rule_denied"
    assert ask("ledger.drop")["reason_code"] == "prohibited_action"
    # The allowance has one use left.
    assert [ask(**opened.facts["allowed"])["reason_code"] for _ in range(2)] == [
        "session_allowance",
        "approval_required",
    ]
    risky = ask("lookup", session="risky", turn="1")
    assert (risky["escalated"], risky["session_risk"]["score"]) == (True, 0.5)


def test_the_policy_file_applies_with_no_change(opened, release):
    before = opened.verified_log()
    succeed("apply", release.folder / "policy.toml", **opened.client)
    assert changes(opened.verified_log()) == changes(before)


def test_it_opens_ten_years_later(open_instance, release):
    opened = open_instance(TEN_YEARS)
    assert [opened.consume(name) for name in ["pending", "authorized", "consumed"]] == [
        "expired",
        "expired",
        "already_consumed",
    ]
    assert opened.person("admin").api("requests/get", id=opened.recorded("executed")["id"])["state"] == "executed"
    for lapsed in [opened.browser, bearer(opened.server, opened.facts["bearers"]["credential"])]:
        with pytest.raises(AssertionError, match="unauthenticated"):
            lapsed.api("audit/checkpoint")
    frozen = events_in(release.folder / "log.jsonl")
    assert opened.verified_log()[: len(frozen)] == frozen


def test_the_uses_of_stored_grants_are_counted(opened):
    created = opened.browser.api("audit/list", kind="request.created", limit=500)["items"]
    permitted = [entry for entry in created if entry["state"] != "denied"]
    assert permitted
    for grant in opened.browser.api("grants/list", limit=500)["items"]:
        times = [entry["at"] for entry in permitted if entry["event"]["data"]["grant_id"] == grant["id"]]
        assert (grant["uses"], grant["last_used_at"]) == (len(times), times[0] if times else None)


@FIRST_RELEASE
def test_stored_agents_only_mark_untrusted_arguments_until_they_are_told_to_ask(opened):
    admin = opened.browser
    for given, stored in [({}, None), ({"untrusted_arguments": "mark"}, None), ({"untrusted_arguments": "ask"}, "ask")]:
        [agent] = [agent for agent in admin.api("agents/list")["items"] if agent["code"] == "CODER"]
        revision = {"expected_version": agent["version"], "change_reason": "test", "activate": True}
        revised = admin.api("agents/revise", agent_id=agent["id"], prompt_policy=given, **revision)
        assert revised["prompt_policy"].get("untrusted_arguments") == stored
