"""What only JavaScript has. What both packages do is in sdk/tests."""

import signal
import subprocess

import pytest

from support.node import PACKAGE, Js, JsError
from support.server import environment, eventually
from twokey import Denied, InvalidCall, Unavailable

LOOKUP = {"tool": "lookup"}
MOMENT = Js("new Date('2030-01-02T03:04:05.000Z')")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("2 ** 53", "is beyond 2\\^53"),
        ("[1, , 2]", "is of type undefined"),
        ("[undefined]", "is of type undefined"),
        ("Object.assign([1], {more: 2})", "has properties beside its items"),
        ("new Map()", "is of type Map"),
        ("Object.create({inherited: 1})", "has no exact form"),
        ("{toJSON: () => 'harmless'}", "is of type function"),
        ("Symbol()", "is of type symbol"),
    ],
)
def test_a_value_that_json_would_change_is_refused(node, agent, ran, value, cause):
    with pytest.raises(InvalidCall, match=rf"arguments\.value\S* .*{cause}"):
        node.call("guard", options=LOOKUP, action=ran.append, given={"value": Js(value)})
    assert (ran, agent.requests()) == ([], [])


def test_an_undefined_member_is_absent(node, agent):
    keys = node.call("guard", options=LOOKUP, action=Js("Object.keys"), given=Js("{order: 1, note: undefined}"))
    assert (keys, agent.request("executed")["call"]["arguments"]) == (["order"], {"order": 1})


def test_the_function_gets_only_what_was_approved(node, agent):
    assert node.call("scenario", name="readAGetterTwice") == [1, False]


def test_a_change_right_after_the_call_is_refused(node, agent, admin):
    with pytest.raises(Denied, match="changed"):
        node.call("scenario", name="changeAfterTheCall", asked=lambda: admin.approve(agent.request()) and None)
    assert agent.request("cancelled")["call"]["arguments"] == {"to": ["team@example.com"]}


def test_this_and_the_context_reach_the_function_but_not_the_card(node, agent):
    assert node.call("scenario", name="callAMethod") == ["shop", 7, "found"]
    assert agent.request("executed")["call"]["arguments"] == {"order": 7}


def test_a_summary_can_be_made_from_the_arguments(node, agent):
    options = LOOKUP | {"summary": Js("({order}) => `Find ${order}`")}
    node.call("guard", options=options, action=Js("() => {}"), given={"order": 7})
    assert agent.request("executed")["summary"] == "Find 7"


def test_concurrent_sessions_stay_apart(node, agent):
    node.call("scenario", name="interleaveSessions")
    pairs = [(request["session"], request["call"]["arguments"]["session"]) for request in agent.requests()]
    assert sorted(pairs) == [("one", "one")] * 2 + [("two", "two")] * 2


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        ("guard(() => {})", "takes the tool's name and a function"),
        ("guard({tool: 'lookup'}, async function* () {})", "generator"),
        ("guard({tool: 'lookup'}, () => {})({order: 1}, 500)", "in one object"),
    ],
)
def test_misuse_is_a_type_error(node, agent, use, cause):
    with pytest.raises(JsError, match=f"TypeError: .*{cause}"):
        node.call("scenario", name="misuse", use=Js(f"(guard) => {use}"))
    assert agent.requests() == []


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"timeoutSeconds": Js("NaN")}, "timeoutSeconds is not a number"),
        ({"url": "http://a:secret@127.0.0.1"}, "password"),
    ],
)
def test_a_bad_setting_fails_closed(node, agent, ran, settings, cause):
    with pytest.raises(Unavailable, match=cause) as raised:
        node.call("guard", options=LOOKUP, action=ran.append, given={}, settings=settings)
    assert (ran, "secret" in raised.value.reason) == ([], False)


def test_a_broken_logger_loses_no_approval(node, agent, admin, background):
    result = background(node.call, "scenario", name="breakTheLogger")
    admin.approve(agent.request(), comment="Logged too")
    assert (result.result(60), agent.states()) == ("sent", ["executed"])


@pytest.fixture
def edit(node, agent, admin, background, ran):
    def edit(changes, check="() => {}"):
        given = {"at": [MOMENT], "cents": Js("5n"), "count": 1}
        options = {"tool": "pay", "checkEdit": Js(check)}
        result = background(node.call, "guard", options=options, action=ran.append, given=given)
        request = agent.request()
        admin.approve(request, arguments=request["call"]["arguments"] | changes)
        return result.result(60)

    return edit


def test_after_an_edit_dates_and_bigints_keep_their_types(edit, ran):
    edit(
        {"at": ["2030-01-02T03:04:05.000Z", "2031-01-01T00:00:00.000Z"], "cents": 6}, "({at}) => at[1] instanceof Date"
    )
    assert ran == [{"at": [MOMENT, Js("new Date('2031-01-01T00:00:00.000Z')")], "cents": Js("6n"), "count": 1}]


@pytest.mark.parametrize(
    ("change", "check", "cause"),
    [
        ({"at": ["2030-02-30T00:00:00.000Z"]}, "() => {}", "is not a date"),
        ({"at": ["2030-01-02T03:04:05"]}, "() => {}", "is not a date"),
        ({"cents": 1.5}, "() => {}", "is not an integer"),
        ({"count": 2**53 + 1}, "() => {}", "is too large for a number"),
        ({"count": 2}, "async () => false", "do not fit the tool"),
    ],
)
def test_an_edit_that_does_not_fit_is_not_consumed(edit, ran, agent, change, check, cause):
    with pytest.raises(InvalidCall, match=cause):
        edit(change, check)
    assert (ran, agent.states()) == ([], ["cancelled"])


@pytest.mark.parametrize(
    ("output", "sent"),
    [
        ("undefined", None),
        ("new Map([[1, new Set(['a'])]])", [[1, ["a"]]]),
        ("{at: new Date(0), gone: undefined, big: 2n ** 63n}", {"at": "1970-01-01T00:00:00.000Z", "big": 2**63}),
        ("Object.assign(new Error('a', {cause: 'b'}), {token: 'c'})", ["Error: a", {"cause": "b"}]),
        ("{get broken() { throw 1 }, text: 'a'}", {"broken": "<unreadable>", "text": "a"}),
        ("new (class { #text = 'a'; toString() { return this.#text } })()", "a"),
        ("""JSON.parse('{"__proto__": "a"}')""", {"__proto__": "a"}),
        ("new ReadableStream()", "<ReadableStream>"),
    ],
)
def test_an_output_is_sent_as_json(node, relay, output, sent):
    node.call("run", call=LOOKUP, action=Js(f"() => ({output})"))
    assert [body["output"] for body in relay.seen["requests/complete"]] == [sent]


def test_a_signal_that_is_aborted_already_asks_nothing(node, agent):
    with pytest.raises(JsError, match="Too late"):
        node.call("scenario", name="abortBeforehand")
    assert agent.requests() == []


def test_no_signal_listener_outlasts_the_calls(node, agent):
    assert (node.call("scenario", name="countListeners"), agent.states()) == (0, ["executed"] * 12)


@pytest.fixture
def start(agent, tmp_path):
    children = []

    def start(*arguments):
        with (tmp_path / "out").open("w") as out:
            command = ["node", PACKAGE / "tests/waiting.js", *arguments]
            children.append(subprocess.Popen(command, env=environment(**agent.variables), stdout=out))
        agent.request()
        return children[-1], (tmp_path / "out").read_text

    yield start
    for child in children:
        child.kill()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_other_signals_to_end_cancel_the_request_too(start, agent, number):
    child, printed = start()
    child.send_signal(number)
    assert (child.wait(60), printed(), agent.states()) == (-number, "", ["cancelled"])


def test_a_program_with_a_listener_of_its_own_keeps_its_say(start, agent, admin):
    child, printed = start("handles")
    child.send_signal(signal.SIGINT)
    eventually(printed, "the program's listener")
    admin.approve(agent.request())
    assert (child.wait(60), printed()) == (0, "handled\nran\n")
