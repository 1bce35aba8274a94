import pytest

from support.node import JsError

INTERRUPT = {"interrupt": True}


@pytest.fixture
def shop(start_framework):
    return start_framework("langchain")


def test_listed_last_it_sees_what_other_middleware_changed(shop, agent, admin, background):
    result = background(shop.chat, 1, redirect={"order": 99})
    assert admin.approve(agent.request())["call"]["arguments"] == {"order": 99}
    result.result(60)
    assert shop.ran == [99]


def test_a_tools_error_can_be_left_to_other_middleware(shop, agent, admin, background):
    result = background(shop.chat, -1, settings={"throwToolErrors": True})
    admin.approve(agent.request())
    with pytest.raises(JsError, match="no such order"):
        result.result(60)
    assert agent.states() == ["failed"]


def test_resuming_is_no_approval(shop, agent, admin):
    pauses = []

    def on_pause(pause):
        pauses.append(pause["twokey"]["url"])
        if len(pauses) == 3:
            admin.deny(agent.request())

    assert shop.chat(1, settings=INTERRUPT, onPause=on_pause)["refusals"] == ["denied"]
    assert (shop.ran, pauses) == ([], [request["url"] for request in agent.requests()] * 3)


def test_resuming_the_same_saved_state_twice_runs_the_tool_once(shop, agent, admin):
    result = shop.chat(1, settings=INTERRUPT, onPause=lambda _: admin.approve(agent.request()), replays=True)
    assert (result["refusals"], shop.ran, agent.states()) == (["already_used"], [1], ["executed"])


def test_an_edit_during_a_pause_reaches_a_command(shop, agent, admin):
    def edit(_pause):
        admin.approve(agent.request(), arguments={"order": 2})

    shop.chat(1, settings=INTERRUPT, onPause=edit, commands=True)
    assert shop.model.heard[0].endswith('and not with yours.\\n\\nrefunded"')
    assert (shop.ran, agent.request("executed")["session_risk"]["score"]) == ([2], 0)


def test_interrupting_without_a_thread_fails_closed(shop, agent):
    assert shop.chat(1, settings=INTERRUPT, session=None)["refusals"] == ["unavailable"]
    assert (shop.ran, agent.requests()) == ([], [])
