"""A PostgreSQL server for the whole run, started when a test first needs it, and an empty store for each test."""

import secrets
from contextlib import contextmanager

import psycopg
import pytest

from engram.core.settings import StoreSettings
from engram.db.opening import open_database
from scripts import test_servers, test_tools

# Only the tables that were written to: each one costs a new file for every index.
_EMPTY = """
DO $$ DECLARE used text; BEGIN
    PERFORM pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid();
    SELECT string_agg(oid::regclass::text, ', ') INTO used FROM pg_class
        WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND pg_relation_size(oid) > 0
        AND relname NOT IN ('meta', 'engram_format');
    IF used IS NOT NULL THEN EXECUTE 'TRUNCATE ' || used || ' RESTART IDENTITY'; END IF;
    DELETE FROM meta WHERE name <> 'fingerprint_key';
END $$
"""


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


@pytest.fixture(scope="session")
def postgres_reused(postgres_server, postgres_template):
    with new_database(postgres_server, postgres_template) as url:
        yield url


@pytest.fixture
def postgres_emptied(postgres_reused):
    """Cheaper than `postgres_url`, for a test that leaves the schema alone."""
    execute(postgres_reused, _EMPTY)
    return postgres_reused


@pytest.fixture
def own_postgres():
    """A server that flushes to disk, for one test to `stop`, `start`, `restart` or `crash`. Its store is at `url`."""
    with running_postgres(durable=True) as server:
        yield server
