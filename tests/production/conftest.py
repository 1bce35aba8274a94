import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pytest

from production.length import SEED
from production.postgres import Postgres
from production.replica import KEYS, Replica
from production.wire import Wire
from support.clock import Clock

# So that a fast machine's load is not refused.
ROOMY_LIMITS = "[limits]\nrequests_per_second_per_agent = 1000000\npending_per_agent = 1000000\n"


@pytest.fixture
def chance(request) -> random.Random:
    print(f"TWOKEY_TEST_SEED={SEED}")
    return random.Random(f"{SEED} {request.node.name}")


@pytest.fixture(scope="session")
def _cluster() -> Iterator[Postgres]:
    cluster = Postgres()
    yield cluster
    cluster.close()


@pytest.fixture
def postgres(_cluster) -> Postgres:
    """A test may stop it."""
    _cluster.reset()
    return _cluster


@pytest.fixture
def database(postgres) -> str:
    return postgres.database()


@pytest.fixture
def cleanup() -> Iterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def clock(tmp_path) -> Clock:
    return Clock(tmp_path)


@pytest.fixture
def prepare(tmp_path_factory, cleanup) -> Callable[..., Replica]:
    """Makes a process that has not started: on SQLite, or on the database given."""

    def prepare(*options, database=None, config=ROOMY_LIMITS, **variables) -> Replica:
        shared = KEYS | {"TWOKEY_DATABASE_URL": database} if database else {}
        replica = Replica(tmp_path_factory.mktemp("replica"), options, config, **shared | variables)
        cleanup.callback(replica.port.close)
        cleanup.callback(replica.kill)
        if "LD_PRELOAD" in variables:
            # A killed process would leave libfaketime's shared memory behind.
            cleanup.callback(replica.stop)
        return replica

    return prepare


@pytest.fixture
def serve(prepare) -> Callable[..., Replica]:
    def serve(*options, **settings) -> Replica:
        replica = prepare(*options, **settings)
        replica.start()
        return replica

    return serve


@pytest.fixture
def pair(serve, database) -> list[Replica]:
    """PostgreSQL knows their connections as `first` and `second`."""
    return [serve(database=f"{database}?application_name={name}") for name in ["first", "second"]]


@pytest.fixture(params=["sqlite", "replicas"])
def fleet(request, serve) -> list[Replica]:
    return [serve()] if request.param == "sqlite" else request.getfixturevalue("pair")


@pytest.fixture
def connect(cleanup) -> Callable[..., Wire]:
    def connect(server, caller=None, **options) -> Wire:
        wire = Wire(server.url, caller, **options)
        cleanup.callback(wire.close)
        return wire

    return connect
