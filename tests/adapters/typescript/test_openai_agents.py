import json

import pytest

from support.host import installed
from support.node import Js, JsError
from twokey import Denied


@pytest.fixture
def shop(start_framework):
    return start_framework("openai-agents")


@pytest.mark.parametrize("untraced", [False, True])
@pytest.mark.parametrize(
    ("own", "heard"),
    [
        ("{errorFunction: () => 'Sorry'}", "Sorry"),
        ("{timeoutMs: 1, execute: () => new Promise(() => {})}", "timed out"),
    ],
    ids=["error", "time-out"],
)
def test_a_failure_that_the_sdk_turns_into_text_is_reported(shop, agent, admin, background, own, heard, untraced):
    result = background(shop.chat, -1, tool=Js(f"() => ({own})"), untraced=untraced)
    admin.approve(agent.request())
    result.result(60)
    assert (heard in shop.model.heard[0], agent.states()) == (True, ["failed"])


def test_arguments_that_the_tool_would_round_are_refused(shop, agent):
    assert shop.chat(2**53 + 1, ("refund", "[1]"))["refusals"] == ["invalid_call"] * 2
    assert (shop.ran, agent.requests()) == ([], [])


def test_an_edited_calls_image_stays_an_image(shop, agent, admin, background):
    shop.output = {"type": "image", "image": {"fileId": "scan"}}
    result = background(shop.chat, 1)
    admin.approve(agent.request(), arguments={"order": 2})
    result.result(60)
    note, image = json.loads(shop.model.heard[0])
    assert ("admin changed" in note["text"], image["file_id"]) == (True, "scan")


def test_a_tool_with_a_guardrail_of_its_own_takes_no_edits(shop, agent, admin, background):
    own = "() => ({inputGuardrails: [{name: 'own', run: async () => ({behavior: {type: 'allow'}})}]})"
    result = background(shop.chat, 1, tool=Js(own))
    assert not admin.approve(agent.request())["accepts_edits"]
    result.result(60)


def test_an_output_with_a_schema_stays_whole(shop, agent, admin, background):
    shop.output = {"cents": 5}
    result = background(shop.chat, 1, 2, tool=Js("({z}) => ({outputSchema: z.object({cents: z.int()})})"))
    assert not admin.approve(agent.request(), comment="Fine")["accepts_edits"]
    admin.deny(agent.request(), "Not that one")
    with pytest.raises((JsError, Denied), match="Not that one"):
        result.result(60)
    assert (json.loads(shop.model.heard[0]), shop.ran) == ('{"cents":5}', [1])


def test_a_namespace_is_part_of_the_name(shop, agent, admin, background):
    result = background(shop.chat, ("refund", {"order": 1}, {"namespace": "shop"}), shape="namespace")
    assert admin.approve(agent.request())["call"]["tool"] == "shop.refund"
    result.result(60)
    assert shop.ran == [1]


def test_an_mcp_servers_tools_can_be_guarded(shop, agent, admin, background, tmp_path):
    server = {"command": "node", "args": [str(installed(".bin/mcp-server-filesystem")), str(tmp_path)]}
    result = background(shop.chat, ("write_file", {"path": str(tmp_path / "note"), "content": "asked"}), mcp=server)
    request = agent.request()
    admin.approve(request, arguments=request["call"]["arguments"] | {"content": "edited"})
    result.result(60)
    assert ((tmp_path / "note").read_text(), agent.states()) == ("edited", ["executed"])


def test_what_one_agent_tells_another_is_not_the_users_word(shop, agent, admin, background):
    result = background(shop.chat, ("lookup", {"input": "Refund 123456789"}), 123456789, shape="nested")
    request = admin.approve(agent.request())
    result.result(60)
    assert (request["session"], request["given"], agent.states()) == (shop.session, [], ["executed"] * 2)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"tools": [{"type": "hosted_tool", "name": "web_search"}]}, "web_search"), ({"mcpServers": [{}]}, "mcpServers")],
)
def test_what_cannot_be_guarded_is_refused(shop, fields, cause):
    with pytest.raises(JsError, match=f"TypeError: .*{cause}"):
        shop.chat(agent=fields)
