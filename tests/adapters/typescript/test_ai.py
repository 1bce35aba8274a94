import json

import pytest

from support.node import Js, JsError


@pytest.fixture
def shop(start_framework):
    return start_framework("ai")


@pytest.mark.parametrize("release", [6, 7])
def test_the_note_goes_to_the_model_and_the_output_keeps_its_type(shop, agent, admin, background, release):
    shop.output = {"cents": 5}
    result = background(shop.chat, 1, release=release)
    admin.approve(agent.request(), arguments={"order": 2})
    assert result.result(60)["outputs"] == [{"cents": 5}]
    heard = json.loads(json.loads(shop.model.heard[0]))
    assert (heard["result"], "admin changed" in heard["twokey"]) == ({"cents": 5}, True)


def test_an_error_and_a_tools_own_content_carry_the_note(shop, agent, admin, background):
    own = "() => ({toModelOutput: ({output}) => ({type: 'content', value: [{type: 'text', text: `It is ${output}`}]})})"
    result = background(shop.chat, 1, 1, tool=Js(own))
    admin.approve(agent.request(), comment="Fine")
    admin.approve(agent.request(), arguments={"order": -1})
    result.result(60)
    (note, content), error = map(json.loads, shop.model.heard)
    assert ("Fine" in note["text"], content["text"]) == (True, "It is refunded")
    assert error.endswith("and not with yours.\n\nno such order")


def test_a_streaming_tool_starts_only_once_approved_and_reports_its_last_value(shop, agent, admin, relay, background):
    own = "({refund}) => ({async *execute(input) { yield await refund(input); yield 'all done' }})"
    result = background(shop.chat, 1, tool=Js(own), streams=True)
    request = agent.request()
    assert shop.ran == []
    admin.approve(request)
    assert result.result(60)["outputs"] == ["refunded", "all done", "all done"]
    assert [(body["status"], body["output"]) for body in relay.seen["requests/complete"]] == [("executed", "all done")]


def test_an_edit_gets_the_schemas_types_but_no_other_value(shop, agent, admin, background):
    own = "({z}) => ({inputSchema: z.object({order: z.iso.datetime().transform((text) => new Date(text))})})"
    result = background(shop.chat, "2030-01-02T00:00:00Z", tool=Js(own))
    assert agent.request()["call"]["arguments"] == {"order": "2030-01-02T00:00:00.000Z"}
    admin.approve(agent.request(), arguments={"order": "2031-01-02T00:00:00.000Z"})
    result.result(60)

    own = "({z}) => ({inputSchema: z.object({order: z.int().transform((euros) => euros * 100)})})"
    result = background(shop.chat, 1, tool=Js(own))
    admin.approve(agent.request(), arguments={"order": 50})
    assert result.result(60)["refusals"] == ["invalid_call"]
    assert shop.ran == [Js("new Date('2031-01-02T00:00:00.000Z')")]


@pytest.mark.parametrize(
    ("options", "offered"), [("{}", False), ("{validate: (value) => ({success: true, value})}", True)]
)
def test_a_json_schema_takes_edits_only_with_a_validator(shop, agent, admin, background, options, offered):
    result = background(
        shop.chat, 1, tool=Js(f"({{ai}}) => ({{inputSchema: ai.jsonSchema({{type: 'object'}}, {options})}})")
    )
    assert agent.request()["accepts_edits"] is offered
    admin.approve(agent.request(), arguments={"order": 2} if offered else None)
    result.result(60)
    assert shop.ran == [2 if offered else 1]


def test_a_tool_that_runs_elsewhere_is_refused(shop):
    with pytest.raises(JsError, match=r"TypeError: .* refund has none"):
        shop.chat(tool=Js("() => ({execute: undefined})"))
