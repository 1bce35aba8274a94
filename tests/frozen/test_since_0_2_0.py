"""What releases have stored since 0.2.0 goes on working."""

import pytest

from frozen.release import bearer, releases
from support.callers import FREE
from support.server import PASSWORD

pytestmark = pytest.mark.parametrize("release", releases("0.2.0"), ids=lambda release: release.version)


def holder(opened, name):
    return bearer(opened.server, opened.facts["bearers"][name])


def test_the_pending_proposal_is_approved_by_the_other_admin(opened):
    def prohibited():
        return opened.agent.api("requests/create", call={"tool": "to.wait"})["reason_code"] == "prohibited_action"

    proposal = opened.browser.api("proposals/get", id=opened.facts["pending_proposal"])
    vote = {"id": proposal["id"], "proposal_hash": proposal["proposal_hash"], "decision": "approve"}
    with pytest.raises(AssertionError, match="forbidden"):
        opened.browser.api("proposals/vote", **vote)
    assert prohibited()
    assert opened.person("admin-2").api("proposals/vote", **vote)["state"] == "applied"
    assert not prohibited()


def test_a_revoked_demand_for_people_still_takes_two_admins_to_lift(opened):
    grant = {"agent_id": opened.recorded("pending")["agent_id"], "domain": "shop", "environment": "production"}
    opened.browser.api("grants/create", tool="never.strict", **grant, **FREE)
    with pytest.raises(AssertionError, match="proposed"):
        opened.browser.api("grants/create", tool="once.strict", **grant, **FREE)


def test_only_a_confirmed_account_is_a_second_person(opened):
    request = opened.agent.api("requests/create", call={"tool": "deploy"})
    vote = {"id": request["id"], "request_hash": request["request_hash"], "decision": "approve"}
    assert opened.browser.api("requests/vote", **vote)["state"] == "pending_approval"
    with pytest.raises(AssertionError, match="confirm"):
        opened.person("unconfirmed").api("requests/vote", **vote)
    assert opened.person("confirmed").api("requests/vote", **vote)["state"] == "authorized"


def test_a_token_keeps_its_scopes(opened):
    script = holder(opened, "accounts")
    assert script.api("users/create", username="later", password=PASSWORD, roles=["operator"])["username"] == "later"
    with pytest.raises(AssertionError, match="forbidden"):
        script.api("prohibitions/create", tool="later")


def test_the_remembered_approval_passes_and_the_revoked_one_does_not(opened):
    hook = opened.facts["hook"] | {"session": "later"}
    calls = [opened.recorded(name)["call"] for name in ["remembered", "no_longer_remembered"]]
    reasons = [opened.agent.api("requests/create", call=call, **hook)["reason_code"] for call in calls]
    assert reasons == ["remembered", "approval_required"]


def test_the_budget_still_counts(opened):
    def credit(to, amount):
        call = {"tool": "credit", "arguments": {"to": to, "amount": amount}}
        request = holder(opened, "mailer").api("requests/create", call=call)
        return request["state"], request["budgets"][0]["used"]

    assert credit("known@example.org", 41) == ("pending_approval", 60)
    assert credit("known@example.org", 40) == ("authorized", 60)
    assert credit("other@example.org", 100) == ("authorized", 0)


def test_arguments_are_still_traced_to_the_stored_output(opened):
    def send(to, session):
        call = {"tool": "send", "arguments": {"to": to}}
        return holder(opened, "mailer").api("requests/create", call=call, session=session)["state"]

    assert send("planted@example.net", "mail") == "pending_approval"
    assert send("known@example.org", "mail") == send("planted@example.net", "another") == "authorized"


def test_a_changed_tool_asks_until_the_change_is_accepted(opened):
    def call(tool):
        return holder(opened, "gateway").api("requests/create", call={"tool": tool, "interface": "mcp"})["state"]

    assert [call("accepted"), call("changed")] == ["authorized", "pending_approval"]
    agent_id = opened.recorded("tool_changed")["agent_id"]
    [changed] = (tool for tool in opened.browser.api("tools/list", agent_id=agent_id)["items"] if tool["change"])
    assert changed["change"]["definition"] == {"description": "Second"}
    opened.browser.api("tools/accept", agent_id=agent_id, tool="changed", digest=changed["change"]["digest"])
    assert call("changed") == "authorized"


def test_a_member_decides_for_their_personal_agent_and_sees_no_other(opened):
    member, agent = opened.person("member"), holder(opened, "personal")
    assert [each["code"] for each in member.api("agents/list")["items"]] == ["MEMBER_LAPTOP"]
    request = agent.api("requests/create", call={"tool": "exec"})
    vote = {"id": request["id"], "request_hash": request["request_hash"], "decision": "approve"}
    assert member.api("requests/vote", **vote)["state"] == "authorized"

    operator, ids = opened.person("operator-1"), opened.facts["requests"]
    assert operator.api("requests/get", id=ids["asked_of_operators"])["state"] == "pending_approval"
    for outsider, name in [(member, "pending"), (operator, "approved_by_its_owner")]:
        with pytest.raises(AssertionError, match="not_found"):
            outsider.api("requests/get", id=ids[name])


def test_the_waiting_login_gets_a_key_for_an_agent_of_the_stored_template(opened):
    member, device = opened.person("member"), opened.facts["waiting_device"]
    member.api("devices/vote", user_code=device["user_code"], decision="approve")
    key = member.api("devices/poll", device_code=device["device_code"])["key"]
    agent = bearer(opened.server, key).api("agents/get")
    assert (agent["owner"], agent["template"], agent["personal"]) == ("member", "laptop", True)


def test_a_secret_is_masked_until_it_is_revealed(opened):
    assert "a throw-away password" not in str(opened.request("masked"))
    revealed = opened.browser.api("requests/reveal", id=opened.facts["requests"]["masked"])
    assert revealed["call"]["arguments"] == {"password": "a throw-away password"}
