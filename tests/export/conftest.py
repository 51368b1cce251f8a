import pytest

from tests.export.servers import stop_servers


@pytest.fixture(scope="session", autouse=True)
def _servers():
    yield
    stop_servers()
