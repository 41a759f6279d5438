"""An engine starts once for each file that asks for it, and runs at the start of every such test."""

import pytest
from engines import OpenSearch, Postgres, Redis
from fleet import Fleet


@pytest.fixture(scope="module")
def engine():
    started = {}

    def running(kind):
        if kind not in started:
            started[kind] = kind()
        started[kind].start()
        return started[kind]

    yield running
    for server in started.values():
        server.__exit__()


@pytest.fixture
def postgres(engine):
    return engine(Postgres)


@pytest.fixture
def redis(engine):
    return engine(Redis)


@pytest.fixture
def opensearch(engine):
    return engine(OpenSearch)


@pytest.fixture
def fleet(binary, tmp_path):
    with Fleet(binary, tmp_path) as fleet:
        yield fleet
