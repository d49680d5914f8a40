"""One memory in every client that can be installed, from set-up to removal."""

import json
import tomllib
from contextlib import closing

import pytest

from scripts import test_tools
from tests.support.hook_client import eventually
from tests.support.real_clients.drivers import CLIENTS
from tests.support.real_clients.mock_model import MockModel
from tests.support.real_clients.plugin_drivers import PLUGIN_CLIENTS

pytestmark = [pytest.mark.one_database, pytest.mark.long, pytest.mark.usefixtures("model")]

DRIVERS = CLIENTS | PLUGIN_CLIENTS
FORBIDDEN = [
    "mock the database in our tests",
    "force-push to the release branch",
    "reformat untouched lines",
    "put emoji in commit messages",
    "add a dependency without asking",
    "edit generated files by hand",
    "log the addresses of customers",
]


def content(path):
    return path.read_bytes() if path.is_file() else None


def settings_in(home):
    """Engram's own folder is the only one there whose name has no dot."""
    return {path: content(path) for top in home.glob(".*") if top.name != ".cache" for path in (top, *top.rglob("*"))}


def test_a_correction_given_in_one_is_served_in_each_other_and_removal_restores_every_file(
    sandbox, write_settings, open_memory
):
    if missing := [name for name in DRIVERS if not test_tools.find(name)]:
        pytest.skip(f"not installed: run python3 scripts/test_tools.py {' '.join(missing)}")
    write_settings("hooks.deadline_seconds = 9.5")
    memory, taught = open_memory(folder=sandbox.folder), []

    def check_session(client, prompt):
        first = client.session(prompt)[0]
        assert [each for each in taught if each not in first.text] == [], f"what {client.name} was not told"

    with closing(MockModel(sandbox.listener)) as mock_model:
        clients = [driver(sandbox, mock_model) for driver in DRIVERS.values()]
        before = settings_in(sandbox.home)
        sandbox.engram("setup", "--yes")
        written = {path: now for path, now in settings_in(sandbox.home).items() if now != before.get(path)}
        assert all(any(path.is_relative_to(client.folder) for path in written) for client in clients)
        next(client for client in clients if client.name == "codex").approve()

        for client, forbidden in zip(clients, FORBIDDEN, strict=True):
            check_session(client, f"No, that is wrong. From now on, never {forbidden}.")
            eventually(lambda words=forbidden: memory.select(containing=words))
            taught.append(forbidden)
        for client in clients[:-1]:  # the last has heard all the others
            check_session(client, "Good morning.")

    # Claude Code keeps its state in one of these, and Codex the user's approvals in the other. Those must stay.
    shared = {sandbox.home / ".claude.json", sandbox.home / ".codex/config.toml"}
    sandbox.engram("setup", "--remove", "--yes")
    for path in written.keys() - shared:
        assert content(path) == before.get(path), path
    assert "mcpServers" not in json.loads(content(sandbox.home / ".claude.json"))
    left = tomllib.loads(content(codex := sandbox.home / ".codex/config.toml").decode())
    assert {name: left[name] for name in left.keys() - {"hooks", "projects"}} == tomllib.loads(before[codex].decode())
