"""A hook without the resident: the same handler in the hook's own process, on keywords alone."""

import json
from collections.abc import Callable
from dataclasses import replace

from engram.core.errors import SettingsError
from engram.hooks.options import Options
from engram.hooks.payload import Event, Moment, parse, records_of
from engram.hooks.spool import Sender, Spool

_BUSY_SECONDS = 0.3


def keep(body: bytes, sender: Sender, at: float, options: Options) -> Event | None:
    """Spool the event. This comes before the slow imports, so that a client that will not wait loses nothing."""
    event = parse(body, sender, at)
    for record in records_of(event, options.never_log, options.turn_chars) if event else ():
        Spool(options.store).add(record)
    return event


def handle(event: Event, store: str, write: Callable[[bytes], None]) -> None:
    from engram.api import Engram
    from engram.core.settings_file import load_settings
    from engram.hooks.handler import Handler, without_retries

    try:
        usual = without_retries(load_settings())
    except SettingsError as error:
        if event.moment in (Moment.START, Moment.PROMPT):  # else the user would only notice that nothing is recalled
            write(json.dumps({"systemMessage": f"Engram is off until its settings are mended. {error}"}).encode())
        raise
    hasty = replace(
        usual, encoder=replace(usual.encoder, model="none"), store=replace(usual.store, busy_seconds=_BUSY_SECONDS)
    )
    with Engram(event.sender.agent, store=store, settings=hasty) as memory:
        handler = Handler(memory)
        write(handler.answer(event))
        handler.drain()
        handler.contexts.prune()
