from contextlib import closing

import pytest

from scripts import test_tools
from tests.support.real_clients import sandbox as sandboxes
from tests.support.real_clients.drivers import CLIENTS, FIRST
from tests.support.real_clients.mock_model import MockModel
from tests.support.real_clients.plugin_drivers import PLUGIN_CLIENTS


@pytest.fixture
def sandbox(make_repo):
    """A sandbox on this test's HOME. Its programs start in a git repository."""
    if reason := sandboxes.why_unavailable():
        pytest.skip(reason)
    with closing(sandboxes.Sandbox(make_repo())) as sandbox:
        yield sandbox


@pytest.fixture
def set_up(sandbox, write_settings):
    """Gives the drivers of the named clients, after `engram setup --yes` has found and wired them."""
    if not all(map(test_tools.find, ["node", *FIRST])):
        pytest.skip("the clients are not installed: run python3 scripts/test_tools.py")
    write_settings("hooks.deadline_seconds = 9.5")  # a busy machine must not fail these tests
    with closing(MockModel(sandbox.listener)) as mock_model:

        def set_up(*names):
            if missing := [name for name in names if not test_tools.find(name)]:
                pytest.skip(f"not installed: run python3 scripts/test_tools.py {' '.join(missing)}")
            clients = [(CLIENTS | PLUGIN_CLIENTS)[name](sandbox, mock_model) for name in names]
            sandbox.engram("setup", "--yes")
            for client in clients:
                client.approve()
            return clients

        yield set_up


@pytest.fixture(params=[pytest.param(name, marks=() if name in FIRST else pytest.mark.long) for name in CLIENTS])
def client(request, set_up):
    """Each client in turn, set up."""
    return set_up(request.param)[0]
