"""Engram inside other frameworks. Each module needs the extra of its name."""

from collections.abc import Iterator
from contextlib import contextmanager

from engram.api import AsyncEngram, Engram
from engram.core.errors import InvalidInput, MissingExtra
from engram.core.installation import how_to_add


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtra(f"engram.adapters.{extra} needs a recent {extra} ({error}). {how_to_add(extra)}") from error


def engram_of(memory: Engram | AsyncEngram) -> Engram:
    if not isinstance(memory, Engram | AsyncEngram):
        raise InvalidInput(f"Expected an open Engram, not {type(memory).__name__}. Pass Engram(agent_id=...).")
    return memory.sync if isinstance(memory, AsyncEngram) else memory
