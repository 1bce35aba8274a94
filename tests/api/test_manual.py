"""Runs the manual's examples as they are printed, and follows its links. newcomer.spec.js walks the README."""

import asyncio
import re
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support.callers import Person
from support.relay import lose_answer
from support.server import PASSWORD, Server, binary, environment

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
USUAL_URL = "http://127.0.0.1:7420"
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)
BASH = ["bash", "-euo", "pipefail", "-c"]


def text_of(page):
    return (ROOT / f"docs/{page}.md").read_text()


def examples(page, language):
    blocks = [code for _, named, code in FENCED.findall(text_of(page)) if named == language]
    assert blocks, f"{page} has no {language} example"
    return blocks


def example(page, language):
    return "".join(examples(page, language))


def promised(script):
    return re.findall(r"# prints (\S+)", script)


def prose(path):
    return FENCED.sub("", path.read_text())


def links(path):
    """Those within the repository, each as its file and its anchor."""
    urls = map(urlsplit, re.findall(r"\]\(([^)]+)\)", prose(path)))
    return [((path.parent / (url.path or path.name)).resolve(), url.fragment) for url in urls if not url.scheme]


def anchors(path):
    headings = re.findall(r"^#+ (.+)$", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) - {target for target, _ in links(PAGES[0])} == set()


def test_the_api_page_lists_every_operation(admin):
    rows = re.findall(r"^\| \[?`(\w+)`.*? \| (.+) \|$", text_of("api").split("## Conventions")[0], re.MULTILINE)
    listed = {f"/api/v1/{noun}/{verb}" for noun, verbs in rows for verb in re.findall(r"`(\w+)`", verbs)}
    assert listed == admin.http.get(f"{admin.server.url}/openapi.json").json()["paths"].keys()


def test_the_commands_page_lists_every_command():
    usage = subprocess.check_output([binary(), "--help"], env=environment(), text=True)
    commands = set(re.findall(r"^  (\w+)  ", usage, re.MULTILINE)) - {"help"}
    cells = re.findall(r"^\| (.+?) \|", text_of("commands").split("\n## ")[0], re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", "".join(cells))) == commands


@pytest.mark.parametrize("page", ["credentials", "policy", "replay", "requests", "sessions", "batches", "allowances"])
def test_an_example_that_continues_the_example_agent_prints_what_its_comments_say(own_server, page, tmp_path):
    script = (example("agents", "sh") + example(page, "sh")).replace(USUAL_URL, own_server.url)
    variables = environment(TWOKEY_ADMIN_PASSWORD=PASSWORD, TMPDIR=str(tmp_path))
    printed = subprocess.check_output([*BASH, script], env=variables, text=True, timeout=60)
    assert promised(example(page, "sh"))
    assert printed.splitlines() == promised(script)


@pytest.mark.parametrize("page", ["configuration", "sessions"])
def test_a_settings_file_starts_the_server(page, tmp_path):
    server = Server(tmp_path, example(page, "toml"))
    try:
        server.start()
        assert server.stop() == 0
    finally:
        server.kill()


@pytest.mark.parametrize(("page", "rule"), [("as-code", "large-refunds"), ("groups", "production-deploys")])
def test_a_policy_file_applies(own_server, page, rule, tmp_path):
    admin = Person(own_server, "admin")
    for group in ["finance", "sre", "leads"]:
        admin.api("groups/create", name=group)
    file = tmp_path / "policy.toml"
    file.write_text(example(page, "toml"))
    variables = environment(TWOKEY_URL=own_server.url, TWOKEY_TOKEN=admin.api("tokens/create", name="test")["token"])
    subprocess.run([binary(), "apply", file], env=variables, check=True, timeout=60)
    assert [each["name"] for each in admin.api("rules/list")["items"]] == [rule]


def test_the_example_template_applies(own_server, tmp_path):
    admin = Person(own_server, "admin")
    file = tmp_path / "policy.toml"
    file.write_text(example("templates", "toml"))
    variables = environment(TWOKEY_URL=own_server.url, TWOKEY_TOKEN=admin.api("tokens/create", name="test")["token"])
    subprocess.run([binary(), "apply", file], env=variables, check=True, timeout=60)
    [agent] = admin.api("agents/list")["items"]
    assert (agent["status"], len(admin.api("grants/list", agent_id=agent["id"])["items"])) == ("active", 5)


def test_the_example_conditions_can_be_saved(admin, agent):
    conditions = re.findall(r"^\| `(.+?)` \| ", text_of("conditions").split("\n## ")[0], re.MULTILINE)
    assert conditions
    for condition in conditions:
        admin.grant(agent.id, "example", when=condition.replace("\\|", "|"))


CURL = [*BASH, example("any-language", "sh")]
FETCH = ["node", "--input-type=module", "--eval", example("any-language", "js")]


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
    first, *later = promised(CURL[-1])
    assert result.stdout.splitlines() == [request["url"], first, "sending the mail", *later]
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


def python_example(page, mark):
    [code] = [code for code in examples(page, "python") if mark in code]
    return code


def run_python(page, mark, **names):
    """Runs the example that holds `mark`, and returns what it defines."""
    exec(python_example(page, mark), names)
    return names


def test_each_python_example_has_a_test_below():
    assert [len(examples(page, "python")) for page in ["python", "frameworks"]] == [3, 4]


def test_the_guarded_function_runs_once_approved(agent, admin, background, capsys):
    running = background(run_python, "python", "def refund")
    request = admin.approve(agent.request())
    running.result(60)
    assert (request["call"]["tool"], request["session"]) == ("payments.refund", "chat-1")
    assert request["call"]["arguments"] == {"order": 88213, "cents": 1999}
    assert (capsys.readouterr().out, agent.states()) == ("refunded\n", ["executed"])


def test_the_guarded_function_prints_a_denial(agent, admin, background, capsys):
    running = background(run_python, "python", "def refund")
    request = admin.deny(agent.request(), "Wrong order")
    running.result(60)
    assert capsys.readouterr().out == request["reason"] + "\n"


def test_the_evidence_example_attaches_its_file(agent, admin, background, tmp_path):
    query = tmp_path / "report.sql"
    query.write_text("SELECT 'from the file'")
    running = background(run_python("python", "def run_sql")["run_sql"], str(query))
    request = admin.approve(agent.request())
    running.result(60)
    card = admin.http.post(f"{admin.server.url}/api/console/card", json={"id": request["id"]})
    assert query.read_text() in card.text
    assert agent.states() == ["executed"]


def test_the_client_example_runs_an_approved_call(agent, admin, background, capsys):
    running = background(run_python, "python", "twokey.Client()")
    admin.approve(agent.request())
    running.result(60)
    assert (capsys.readouterr().out, agent.states()) == ("sending the mail\n", ["executed"])


def refund(order: int) -> str:
    """Refunds an order."""
    return f"refunded {order}"


# Each framework is imported where it is used, since that takes seconds.
def langchain_parts():
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            return self

    asking = AIMessage("", tool_calls=[{"name": "refund", "args": {"order": 1}, "id": "call-1"}])
    return {"model": Model(messages=iter([asking, "Done"])), "tools": [refund], "checkpointer": InMemorySaver()}


def chat_with_langchain():
    shop = run_python("frameworks", "TwokeyMiddleware()", **langchain_parts())["shop"]
    return shop.invoke({"messages": ["Refund it"]})


def chat_with_openai_agents():
    from agents import RunConfig, Runner, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    model = ScriptedModel([[function_call("refund", {"order": 1}, call_id="call-1")], [assistant_message("Done")]])
    shop = run_python("frameworks", "guard_tools", model=model, tools=[function_tool(refund)])["shop"]
    return asyncio.run(Runner.run(shop, "Refund it", run_config=RunConfig(tracing_disabled=True))).to_input_list()


def chat_with_pydantic_ai():
    from pydantic_ai import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    parts = iter([ToolCallPart("refund", {"order": 1}), TextPart("Done")])
    model = FunctionModel(lambda _messages, _info: ModelResponse([next(parts)]))
    shop = run_python("frameworks", "TwokeyCapability", model=model, tools=[refund])["shop"]
    return asyncio.run(shop.run("Refund it")).all_messages()


@pytest.mark.parametrize("chat", [chat_with_langchain, chat_with_openai_agents, chat_with_pydantic_ai])
def test_a_framework_example_asks_before_its_tool_runs(chat, agent, admin, background):
    running = background(chat)
    admin.approve(agent.request())
    assert "refunded 1" in str(running.result(60))
    assert agent.states() == ["executed"]


def test_the_interrupt_example_pauses_and_resumes(agent, admin, capsys):
    now, later = python_example("frameworks", "interrupt=True").split("# Later, in any process:")
    names = langchain_parts()
    exec(now, names)
    assert capsys.readouterr().out == admin.approve(agent.request())["url"] + "\n"
    exec(later, names)
    assert "refunded 1" in str(names["state"])
    assert agent.states() == ["executed"]
