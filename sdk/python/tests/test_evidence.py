"""Files attached to a call."""

import pytest

from twokey import Call, Denied, Evidence, InvalidCall, guard


def test_files_are_sent_beside_the_call(run, agent, relay):
    run(Call("lookup", evidence=[Evidence("query.sql", "select 'é'", role="script")]))
    [sent] = relay.seen["requests/create"]
    assert sent["evidence"] == [{"path": "query.sql", "content": "select 'é'", "role": "script"}]
    assert "evidence" not in sent["call"]
    assert agent.states() == ["executed"]


@pytest.mark.parametrize(
    "file",
    [Evidence("a", "x" * (256 * 1024 + 1)), Evidence("", "x"), Evidence("a", b"x"), Evidence("a", "\udc80"), "a.txt"],
    ids=["too large", "no path", "bytes", "not Unicode", "only a path"],
)
def test_a_file_that_cannot_be_sent_is_an_invalid_call(run, ran, agent, file):
    with pytest.raises(InvalidCall, match="evidence"):
        run(Call("lookup", evidence=[file]))
    assert (ran, agent.requests()) == ([], [])


@pytest.mark.parametrize("is_changed", [False, True])
def test_guard_reads_the_files_again_before_it_runs(agent, admin, background, tmp_path, is_changed):
    query = tmp_path / "query.sql"
    query.write_text("select 1")

    @guard(evidence=lambda arguments: [Evidence(arguments["name"], (tmp_path / arguments["name"]).read_text())])
    def run_sql(name):
        return "done"

    result = background(run_sql, "query.sql")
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
