"""`AsyncEngram`."""

import asyncio
import inspect
import threading
from dataclasses import replace

import pytest

from engram import AsyncEngram, Engram, NotFound
from engram.handle import Handle

METHODS = [name for name, _ in inspect.getmembers(Engram, inspect.isfunction) if not name.startswith("_")]


@pytest.mark.parametrize("name", sorted({*METHODS} - {*vars(Handle)}))
def test_every_method_has_its_twin(name):
    twin = getattr(AsyncEngram, name, None)
    assert inspect.iscoroutinefunction(twin)
    assert inspect.signature(twin) == inspect.signature(getattr(Engram, name))


def test_calls_run_together_and_raise_the_same_errors(store):
    async def use():
        async with AsyncEngram("atlas", store=store, project=None) as memory:
            await asyncio.gather(*(memory.remember(f"Kiln {n} fires on day {n}", key=f"kiln-{n}") for n in range(8)))
            other = memory.acting_as(replace(memory.sync.caller, agent="birch"))
            with pytest.raises(NotFound):
                await other.get("kiln-3")
            return await memory.list(), await memory.recall("When does kiln 3 fire?")

    stored, hits = asyncio.run(use())
    assert (len(stored), hits[0].key) == (8, "kiln-3")


def test_the_loop_runs_while_a_call_is_held_up(memory):
    began, released = threading.Event(), threading.Event()

    def slowly():
        began.set()
        assert released.wait(60)
        yield {"text": "The kiln fires on Mondays"}

    async def use():
        call = asyncio.create_task(AsyncEngram.wrapping(memory).remember_many(slowly()))
        while not began.is_set():
            await asyncio.sleep(0.001)
        released.set()
        return await call

    assert asyncio.run(use())[0].action == "created"


@pytest.mark.long
@pytest.mark.one_database
def test_a_type_checker_knows_arguments_and_results(python, tmp_path):
    (tmp_path / "use.py").write_text(
        "from engram import AsyncEngram\n"
        "async def use() -> None:\n"
        "    memory = AsyncEngram(stor='x')\n"
        "    reveal_type(await memory.recall('x', limit='3'))\n"
    )
    said = python("-m", "mypy", "--follow-imports=silent", "use.py", cwd=tmp_path).stdout
    assert 'Unexpected keyword argument "stor"' in said
    assert 'Argument "limit"' in said
    assert "list[engram.core.records.Hit]" in said
