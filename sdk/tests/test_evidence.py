"""Files attached to a call."""

import pytest

from twokey import Call, Denied, Evidence, InvalidCall


def test_files_are_sent_beside_the_call(package, agent, relay):
    package.run(Call("lookup", evidence=[Evidence("query.sql", "select 'é'", role="script")]))
    [sent] = relay.seen["requests/create"]
    assert sent["evidence"] == [{"path": "query.sql", "content": "select 'é'", "role": "script"}]
    assert "evidence" not in sent["call"]
    assert agent.states() == ["executed"]


@pytest.mark.parametrize(
    "file",
    [Evidence("a", "x" * (256 * 1024 + 1)), Evidence("", "x"), Evidence("a", 5), Evidence("a", "\udc80"), "a.txt"],
    ids=["too large", "no path", "no text", "not Unicode", "only a path"],
)
def test_a_file_that_cannot_be_sent_is_an_invalid_call(package, ran, agent, file):
    with pytest.raises(InvalidCall, match="evidence"):
        package.run(Call("lookup", evidence=[file]))
    assert (ran, agent.requests()) == ([], [])


@pytest.mark.parametrize("is_changed", [False, True])
def test_guard_reads_the_files_again_before_it_runs(package, agent, admin, background, tmp_path, is_changed):
    query = tmp_path / "query.sql"
    query.write_text("select 1")

    def read(arguments):
        return [Evidence(arguments["name"], (tmp_path / arguments["name"]).read_text())]

    result = background(package.guard(lambda name: "done", tool="run_sql", evidence=read), name="query.sql")
    request = agent.request()
    if is_changed:
        query.write_text("drop table orders")
    admin.approve(request)
    if is_changed:
        with pytest.raises(Denied, match="changed"):
            result.result(60)
    else:
        assert result.result(60) == "done"
    assert agent.states() == ["cancelled" if is_changed else "executed"]
