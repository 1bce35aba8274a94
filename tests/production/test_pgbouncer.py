"""Replicas behind PgBouncer in session mode, with its default settings."""

import os
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest

from production.calls import ask, consume
from production.log import histories, verified
from production.port import Port
from production.postgres import sql
from production.replica import on
from production.wire import once
from support.callers import Person
from support.server import eventually


class PgBouncer:
    def __init__(self, folder, database, cleanup):
        self._port, self._cleanup, behind = Port(), cleanup, urlsplit(database)
        cleanup.callback(self._port.close)
        self.url = f"postgres://twokey@127.0.0.1:{self._port.number}{behind.path}"
        self._settings = folder / "pgbouncer.ini"
        self._settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={behind.port} user=twokey\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self._port.number}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = session\n" + ("user = nobody\n" if os.getuid() == 0 else "")
            # It refuses to run as root.
        )

    def start(self):
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        self.process = self._cleanup.enter_context(subprocess.Popen([program, self._settings]))
        self._cleanup.callback(self.process.kill)
        eventually(lambda: self._port.is_open() or self.process.poll() is not None, "PgBouncer to start")


@pytest.fixture
def pooler(tmp_path, database, cleanup):
    pooler = PgBouncer(tmp_path, database, cleanup)
    pooler.start()
    return pooler


def test_replicas_work_through_it_also_after_either_side_restarts(serve, pooler, database, background):
    first, second = serve(database=pooler.url), serve(database=pooler.url)
    admin = Person(first, "admin")
    agent = admin.agent()

    def cycle():
        request = ask(agent)
        waiting = background(on(second, agent).api, "requests/wait", id=request["id"], timeout_seconds=60)
        admin.approve(request)
        assert waiting.result(70)["state"] == "authorized"
        assert [consume(on(each, agent), request) for each in [second, first]] == ["granted", "already_consumed"]

    cycle()
    listening = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'"
    eventually(lambda: sql(database, listening) == ["2"], "both replicas to listen")

    # The new process gets connections that the old one has used, as a writer or as a reader.
    second.stop()
    second.start()
    cycle()

    pooler.process.kill()
    pooler.process.wait()
    pooler.start()
    for replica in [first, second]:
        eventually(lambda: once(on(replica, admin), "tokens/create", name="t").status == 200, "recovery")  # noqa: B023
    cycle()
    assert list(histories(verified(admin)).values()) == [["created", "voted", "consumed"]] * 3
