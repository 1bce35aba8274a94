"""Runs the examples of docs/any-language.md as they are printed."""

import re
import subprocess
from pathlib import Path

import pytest

from support.relay import lose_answer
from support.server import environment

PAGE = (Path(__file__).parents[2] / "docs/any-language.md").read_text()


def example(language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE)
    assert blocks, f"the page has no {language} example"
    return "".join(blocks)


CURL = ["bash", "-euo", "pipefail", "-c", example("sh")]
FETCH = ["node", "--input-type=module", "--eval", example("js")]


@pytest.fixture
def start(agent, background):
    def start(command, **variables):
        variables = environment(**agent.variables | variables)
        return background(subprocess.run, command, env=variables, capture_output=True, text=True, timeout=60)

    return start


def test_the_curl_walk_through_prints_what_its_comments_say(start, agent, admin):
    running = start(CURL)
    request = admin.approve(agent.request())
    result = running.result()
    assert (result.returncode, result.stderr) == (0, "")
    promised = re.findall(r"# prints (\w+)", example("sh"))
    assert result.stdout.splitlines() == [request["url"], *promised[:1], "sending the mail", *promised[1:]]
    assert agent.states() == ["executed"]


def test_the_fetch_example_runs_an_approved_call(start, agent, admin):
    running = start(FETCH)
    admin.approve(agent.request())
    result = running.result()
    assert (result.returncode, result.stdout) == (0, "sending the mail to team@example.com\n"), result.stderr
    assert agent.states() == ["executed"]


def test_the_fetch_example_fails_closed(start, agent, relay):
    relay.faults["requests/create"].append(lose_answer)
    result = start(FETCH, TWOKEY_URL=relay.url).result()
    assert (result.returncode, result.stdout) == (1, "")
    assert "fetch failed" in result.stderr


@pytest.mark.parametrize("command", [CURL, FETCH], ids=["curl", "fetch"])
def test_a_denied_call_does_not_run(start, agent, admin, command):
    running = start(command)
    admin.deny(agent.request(), "Wrong list")
    result = running.result()
    assert "sending the mail" not in result.stdout
    assert "Wrong list" in result.stdout + result.stderr
    assert agent.states() == ["denied"]
