"""Sequences of public calls agree with a simple model of the store."""

from contextlib import closing, contextmanager
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.support.isolation import IS_FULL
from tests.support.postgres import new_database
from tests.support.store_machine import STEPS, StoreMachine
from tests.support.store_model import WORDINGS

ANN = ("ann", None)


@pytest.fixture(params=["sqlite", "postgres"])
def new_machine(request, clock):
    """Each machine has a new store. Every third uses the sentence model, which triples the time."""
    start, runs = clock.now, count()
    # Asked for first, so that without PostgreSQL the test skips before a machine is half made.
    needed = ("postgres_server", "postgres_template") if request.param == "postgres" else ()
    postgres = [request.getfixturevalue(name) for name in needed]

    @contextmanager
    def new_store(home):
        if request.param == "sqlite":
            yield str(home / "engram.db")
            return
        with new_database(*postgres) as url:
            yield url

    def new_machine():
        clock.now = start
        return StoreMachine(new_store, clock, has_encoder=next(runs) % 3 == 2)

    return new_machine


def test_any_sequence_of_calls_agrees_with_the_model(new_machine):
    limits = settings(
        max_examples=25 if IS_FULL else 3,
        stateful_step_count=40 if IS_FULL else len(STEPS),
        derandomize=not IS_FULL,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # ids are random, so a shorter sequence would not be the same one
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(new_machine, settings=limits)


def test_the_sequences_that_matter_most_agree_with_the_model(new_machine):
    """A short random run may miss these."""
    machine = new_machine()
    with closing(machine.opened):
        machine.begin_with_something_to_lose(WORDINGS[0])
        machine.back_up(is_rotating=True)
        machine.forget_and_try_to_bring_it_back(ANN, -1)  # a key's latest version, with its history
        machine.remember(ANN, WORDINGS[2], origin=None, key=None)
        machine.reword(ANN, -1, WORDINGS[0])
        machine.forget_and_try_to_bring_it_back(ANN, -2)  # the version that a generated key was made of
        machine.remember_by_key(ANN, "rule", WORDINGS[1], is_shared=False)
        machine.remember_late(ANN, "rule", WORDINGS[1], days=400)
        machine.export(ANN, ".jsonl")
        machine.restore(-2)
        machine.import_export(-1)
        for _ in machine.memory:
            machine.all_is_well()
