import pytest

from support.frameworks import Framework


@pytest.fixture
def start_framework(node, machine, closed_url):
    started = []

    def start(name):
        started.append(Framework(name, node, machine, closed_url))
        return started[-1]

    yield start
    for framework in started:
        framework.model.close()
