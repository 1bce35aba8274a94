from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

import pytest

from frozen.opened import Opened
from frozen.release import Release, instance, releases
from production.postgres import Postgres
from support.clock import clock_off_by


@pytest.fixture(params=releases(), ids=lambda release: release.version)
def release(request) -> Release:
    return request.param


@pytest.fixture(scope="session")
def _stopped_cluster() -> Iterator[Postgres]:
    """Each test starts it, with a clock of its own."""
    with closing(Postgres()) as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgres"])
def open_instance(request, release, tmp_path) -> Iterator[Callable[..., Opened]]:
    """Serves a copy of the release's instance, with the clock at the moment of the freeze or this much after it."""
    cluster = request.getfixturevalue("_stopped_cluster") if request.param == "postgres" else None
    with ExitStack() as cleanup:
        if cluster:
            cleanup.callback(cluster.stop)
        server = cleanup.enter_context(instance(tmp_path))

        def open_instance(seconds_later: int = 0) -> Opened:
            clock = clock_off_by(release.offset(seconds_later))
            release.copy_keys(server.data)
            if cluster is None:
                release.load_sqlite(server.data / "twokey.db")
            else:
                cluster.start(**clock)
                url = cluster.database()
                release.load_postgres(url)
                server.options += ["--database-url", url]
            return Opened(release, server, clock)

        yield open_instance


@pytest.fixture
def opened(open_instance) -> Opened:
    return open_instance()
