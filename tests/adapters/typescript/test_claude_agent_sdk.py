import pytest


@pytest.fixture
def shop(start_framework):
    return start_framework("claude-agent-sdk")


def test_a_built_in_tool_asks_too(shop, machine, agent, admin, background):
    result = background(
        shop.chat, ("Bash", {"command": "touch no"}), ("Bash", {"command": "touch yes"}), takesEdits=False
    )
    assert not admin.deny(agent.request())["accepts_edits"]
    admin.approve(agent.request())
    result.result(60)
    assert ([file.name for file in machine.project.iterdir()], agent.states()) == (["yes"], ["denied", "executed"])


def test_an_approved_call_that_another_hook_stops_is_reported_as_failed(shop, agent, admin, background):
    result = background(shop.chat, 1, vetoes=True)
    admin.approve(agent.request())
    result.result(60)
    assert (shop.ran, agent.states()) == ([], ["failed"])
