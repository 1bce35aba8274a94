from collections.abc import Iterator

import pytest

from support.callers import Person
from support.certificates import Authority
from support.channels import Desk
from support.server import Server


@pytest.fixture(scope="session")
def authority(tmp_path_factory) -> Authority:
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def notifying_admin(tmp_path_factory, authority) -> Iterator[Person]:
    """Of a server that trusts the tests' authority, and logs all it can."""
    server = Server(tmp_path_factory.mktemp("twokey"), SSL_CERT_FILE=str(authority.file), TWOKEY_LOG_LEVEL="debug")
    try:
        server.start()
        yield Person(server, "admin")
    finally:
        server.kill()


@pytest.fixture
def desk(notifying_admin) -> Iterator[Desk]:
    desk = Desk(notifying_admin.server, notifying_admin)
    yield desk
    desk.close()


@pytest.fixture
def own_desk(own_server) -> Iterator[Desk]:
    desk = Desk(own_server, Person(own_server, "admin"))
    yield desk
    desk.close()
