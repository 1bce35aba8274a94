"""`twokey mcp` between the official Python client and real servers."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters
from mcp.types import ElicitResult

from support.callers import ASK, FREE
from support.server import binary, environment, eventually

HERE = Path(__file__).parent
OLD, NEW = "2025-11-25", "2026-07-28"
PYTHON_SERVER = [sys.executable, str(HERE / "mcp_python_server.py")]


def official(name):
    folder = os.environ.get("TWOKEY_TEST_NODE_MODULES")
    assert folder, "Name the folder of node packages in TWOKEY_TEST_NODE_MODULES, or use tests/run."
    script = Path(folder, "@modelcontextprotocol", f"server-{name}", "dist", "index.js").resolve()
    assert script.is_file(), f"{script} is not installed"
    return str(script)


@contextmanager
def listening(command, log, **variables):
    """Yields the port that the command prints."""
    with log.open("w") as out:
        process = subprocess.Popen(command, env=environment(**variables), stdout=out)

    def port():
        assert process.poll() is None, "the MCP server stopped"
        return re.search(r"^(?:port )?(\d+)\n", log.read_text(), re.MULTILINE)

    try:
        yield eventually(port, "the MCP server's port")[1]
    finally:
        process.kill()
        process.wait()


def everything_over_http(folder, port="0"):
    command = ["node", "--require", HERE / "mcp_loopback.cjs", official("everything"), "streamableHttp"]
    return listening(command, folder / "everything.log", PORT=port)


def python_over_http(folder, port="0"):
    return listening([*PYTHON_SERVER, "http", port], folder / "python.log")


def upstream(port):
    return ["--upstream", f"http://127.0.0.1:{port}/mcp"]


@pytest.fixture(scope="module")
def python_upstream(tmp_path_factory):
    with python_over_http(tmp_path_factory.mktemp("mcp")) as port:
        yield upstream(port)


@pytest.fixture
def agent(admin):
    grants = {"*": ASK} | dict.fromkeys(["lookup", "echo", "get-env", "linger", "files.read_text_file"], FREE)
    return admin.agent({tool: terms | {"interface": "mcp"} for tool, terms in grants.items()})


class Connected:
    """The asynchronous client, for tests that go step by step."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def start(self, tool, arguments=None, **options):
        return self.portal.start_task_soon(lambda: self.client.call_tool(tool, arguments, **options))

    def call(self, tool, arguments=None):
        return self.start(tool, arguments).result(60)

    def tools(self):
        return [tool.name for tool in self.portal.call(self.client.list_tools).tools]


@pytest.fixture
def connect(agent):
    with start_blocking_portal() as portal, ExitStack() as stack:

        def connect(*arguments, variables=None, hold=True, **options):
            env = environment(**agent.variables, **variables or {})
            words = ["mcp", *(["--hold"] if hold else []), *map(str, arguments)]
            gateway = StdioServerParameters(command=binary(), args=words, env=env)
            client = Client(gateway, read_timeout_seconds=60, **options)
            return Connected(portal, stack.enter_context(portal.wrap_async_context_manager(client)))

        yield connect


def text(result):
    return "".join(part.text for part in result.content)


class Progress(list):
    async def note(self, progress, total, message):
        self.append((progress, total, message))

    def rises(self):
        values = [progress for progress, *_ in self]
        return values == sorted(set(values))


def test_the_filesystem_server_runs_what_is_allowed_or_approved(connect, agent, admin, tmp_path):
    files = connect("--prefix", "files", "--", "node", official("filesystem"), tmp_path)
    assert files.client.protocol_version == OLD
    assert "write_file" in files.tools()
    note = tmp_path / "note.txt"
    note.write_text("first")

    writing = files.start("write_file", {"path": str(note), "content": "second"})
    request = agent.request()
    call = request["call"]
    assert (call["tool"], call["interface"], call["mutation_verb"]) == ("files.write_file", "mcp", "WRITE")
    assert call["arguments"] == {"path": str(note), "content": "second"}
    assert (request["summary"], request["sources"][0]["id"]) == (f"files.write_file {note}", "twokey-mcp/files")
    assert text(files.call("read_text_file", {"path": str(note)})) == "first"
    admin.approve(request)
    assert not writing.result(60).is_error

    writing = files.start("write_file", {"path": str(note), "content": "third"})
    admin.deny(agent.request(), "Leave that note alone")
    assert writing.result(60).is_error
    assert "Leave that note alone" in text(writing.result())
    assert note.read_text() == "second"

    assert files.call("read_text_file", {"path": str(tmp_path / "missing")}).is_error
    assert agent.states() == ["executed", "executed", "denied", "failed"]


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_progress_keeps_rising_from_the_hold_into_the_everything_server(connect, agent, admin, tmp_path, transport):
    with ExitStack() as stack:
        if transport == "http":
            everything = connect(*upstream(stack.enter_context(everything_over_http(tmp_path))))
        else:
            everything = connect("--", "node", official("everything"))
        assert everything.client.protocol_version == OLD
        progress = Progress()
        running = everything.start(
            "trigger-long-running-operation", {"duration": 0.3, "steps": 3}, progress_callback=progress.note
        )
        request = agent.request()
        assert request["url"] in eventually(lambda: progress, "progress")[0][2]
        assert text(everything.call("echo", {"message": "meanwhile"})) == "Echo: meanwhile"
        admin.approve(request)
        assert "completed" in text(running.result(60))
        eventually(lambda: len([total for _, total, _ in progress if total]) == 3, "the server's own progress")
        assert progress.rises()
        assert progress[-1][0] == progress[-1][1]
        assert agent.states() == ["executed", "executed"]


def test_the_server_gets_the_environment_without_the_key(connect, agent):
    variables = {"TWOKEY_UPSTREAM_AUTHORIZATION": "Bearer hush", "NOTES_TOKEN": "for the server"}
    printed = text(connect("--", "node", official("everything"), variables=variables).call("get-env"))
    # As booleans, so that a failure does not print the environment.
    found = [word in printed for word in ["for the server", agent.key, "Bearer hush"]]
    assert found == [True, False, False]


@pytest.mark.parametrize(("transport", "revision"), [("stdio", NEW), ("http", NEW), ("http", OLD)])
def test_the_python_server_is_guarded(connect, agent, admin, python_upstream, tmp_path, transport, revision):
    target = python_upstream if transport == "http" else ["--", *PYTHON_SERVER]
    notes = connect(*target, mode="legacy" if revision == OLD else "auto")
    assert notes.client.protocol_version == revision
    note, progress = tmp_path / "note", Progress()

    appending = notes.start("append", {"path": str(note), "text": "a"}, progress_callback=progress.note)
    request = agent.request()
    eventually(lambda: progress, "progress")
    assert "lookup" in notes.tools()
    # Over HTTP the new revision's server refuses this unless a header repeats it, in base64.
    assert text(notes.call("lookup", {"region": "Zürich"})) == "found in Zürich"
    assert not note.exists()
    admin.approve(request)
    assert text(appending.result(60)) == "appended"
    eventually(lambda: [message for *_, message in progress].count("appending") == 2, "the server's own progress")
    assert progress.rises()

    appending = notes.start("append", {"path": str(note), "text": "b"})
    admin.deny(agent.request(), "One is enough")
    assert appending.result(60).is_error
    assert "One is enough" in text(appending.result())

    appending = notes.start("append", {"path": str(note), "text": "c"})
    agent.request()
    appending.cancel()
    agent.request("cancelled")

    assert notes.call("lookup", {}).is_error
    assert note.read_text() == "a"
    assert agent.states() == ["executed", "executed", "denied", "cancelled", "failed"]


@pytest.mark.parametrize(("transport", "revision"), [("stdio", NEW), ("http", NEW), ("http", OLD)])
def test_the_server_gets_an_edit_and_the_model_is_told(
    connect, agent, admin, python_upstream, tmp_path, transport, revision
):
    target = python_upstream if transport == "http" else ["--", *PYTHON_SERVER]
    notes = connect("--prefix", "notes", *target, mode="legacy" if revision == OLD else "auto")
    assert "lookup" in notes.tools()
    asked, edited = tmp_path / "asked", tmp_path / "edited"

    appending = notes.start("append", {"path": str(asked), "text": "a"})
    admin.approve(agent.request(), arguments={"path": str(edited), "text": "b"}, comment="The other file")
    note, returned = (part.text for part in appending.result(60).content)
    assert (asked.exists(), edited.read_text(), returned) == (False, "b", "appended")
    assert all(part in note for part in ["admin changed", str(edited), "The other file"])

    # The header that repeats this argument must follow the edit.
    looking = notes.start("lookup", {"region": "north"})
    admin.approve(agent.request(), arguments={"region": "south"})
    assert looking.result(60).content[1].text == "found in south"

    looking = notes.start("lookup", {"region": "north"})
    request = agent.request()
    with pytest.raises(AssertionError, match="must fit the tool's schema: missing properties 'region'"):
        admin.approve(request, arguments={})
    admin.approve(request)
    assert text(looking.result(60)) == "found in north"
    assert agent.states() == ["executed"] * 3


def test_an_edit_cannot_send_data_where_policy_has_not_looked(connect, agent, admin, python_upstream):
    notes = connect("--prefix", "notes", *python_upstream)
    assert "lookup" in notes.tools()
    looking = notes.start("lookup", {"region": "north", "url": "https://example.com/"})
    request = agent.request()
    assert request["call"]["egress_target"].startswith("example.com")
    admin.approve(request, arguments={"region": "north", "url": "https://example.org/"})
    assert looking.result(60).is_error
    assert agent.states() == ["cancelled"]


def test_an_edit_holds_when_the_server_asks_for_input(connect, agent, admin, python_upstream):
    async def answer(context, params):
        return ElicitResult(action="accept", content={"name": "Ada"})

    signing = connect(*python_upstream, elicitation_callback=answer).start("sign", {"title": "asked"})
    admin.approve(agent.request(), arguments={"title": "edited"})
    note, returned = (part.text for part in signing.result(60).content)
    assert ("admin changed" in note, returned, agent.states()) == (True, "edited signed by Ada", ["executed"])


def test_a_call_that_asks_for_input_needs_one_approval(connect, agent, admin, python_upstream):
    async def answer(context, params):
        return ElicitResult(action="accept", content={"name": "Ada"})

    signing = connect(*python_upstream, elicitation_callback=answer).start("sign")
    admin.approve(agent.request())
    assert text(signing.result(60)) == "note signed by Ada"
    assert agent.states() == ["executed"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_cancelling_a_running_call_stops_it_upstream(connect, agent, python_upstream, tmp_path, mode):
    mark = tmp_path / "mark"
    mark.touch()
    lingering = connect(*python_upstream, mode=mode).start("linger", {"path": str(mark)})
    eventually(lambda: mark.read_text() == "started", "the call to start")
    lingering.cancel()
    eventually(lambda: mark.read_text() == "stopped", "the call to stop")
    assert agent.states() == ["consumed"]


def test_an_upstream_that_goes_away_leaves_the_outcome_unknown_and_changes_the_generation(connect, agent, tmp_path):
    with everything_over_http(tmp_path) as port:
        everything = connect(*upstream(port))
        for _ in range(2):
            everything.call("echo", {"message": "before"})
    for _ in range(2):
        with pytest.raises(MCPError, match="cannot reach the MCP server"):
            everything.call("echo", {"message": "after"})
    assert agent.states() == ["executed", "executed", "consumed", "consumed"]
    _, before, _, after = (request["sources"][0]["generation"] for request in agent.requests())
    assert before != after


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_by_default_a_call_is_told_to_wait_and_its_repeat_runs_it(connect, agent, admin, tmp_path, mode):
    notes, note = connect("--", *PYTHON_SERVER, hold=False, mode=mode), tmp_path / "note"
    wanted, unwanted = ({"path": str(note), "text": letter} for letter in "ab")
    for waiting in [notes.start("append", arguments) for arguments in (wanted, unwanted)]:
        assert waiting.result(60).is_error
        assert "This call has not run yet" in text(waiting.result())
    requests = {request["call"]["arguments"]["text"]: request for request in agent.requests("pending_approval")}
    admin.approve(requests["a"])
    admin.deny(requests["b"], "One is enough")
    assert "One is enough" in text(notes.call("append", unwanted))
    assert not note.exists()
    assert text(notes.call("append", wanted)) == "appended"
    assert (note.read_text(), sorted(agent.states())) == ("a", ["denied", "executed"])


@pytest.mark.parametrize(
    ("serve", "tool", "name"),
    [(everything_over_http, "echo", "message"), (python_over_http, "lookup", "region")],
    ids=["answers 400", "answers 404"],
)
def test_calls_go_on_after_each_restart_of_the_upstream(connect, agent, tmp_path, serve, tool, name):
    with serve(tmp_path) as port:
        client = connect(*upstream(port), mode="legacy")
        client.call(tool, {name: "before"})
    for word in ["after", "again"]:
        with serve(tmp_path, port):
            assert word in text(client.call(tool, {name: word}))
    assert agent.states() == ["executed"] * 3
