"""A PostgreSQL server for the whole run, started when a test first needs it, and a database for each test."""

import secrets
from contextlib import contextmanager

import psycopg
import pytest

from engram.domain.settings import StoreSettings
from engram.store.opening import open_database
from scripts import test_servers, test_tools


def execute(url, sql, parameters=None):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else None


def running_postgres(**options):
    if not test_tools.find("postgres"):
        pytest.skip("PostgreSQL is not installed: run python3 scripts/test_tools.py postgres")
    return test_servers.running("postgres", **options)


@contextmanager
def new_database(server, template="template0"):
    name = f"test_{secrets.token_hex(6)}"
    execute(server.url, f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
    yield server.url_of(name)
    execute(server.url, f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def postgres_server():
    """Shared, so a test may not stop it."""
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_template(postgres_server):
    """The name of a migrated database: copying it is quicker than migrating."""
    with new_database(postgres_server) as url:
        open_database(url, StoreSettings()).close()
        yield url.rpartition("/")[2]


@pytest.fixture
def postgres_url(postgres_server, postgres_template):
    """An empty store. Its URL holds a password."""
    with new_database(postgres_server, postgres_template) as url:
        yield url


@pytest.fixture
def own_postgres():
    """A server that flushes to disk, for one test to `stop`, `start`, `restart` or `crash`. Its store is at `url`."""
    with running_postgres(durable=True) as server:
        yield server
