"""Forgetting on the caller's side: after the store come this machine's folders, and a look for what remains."""

from collections.abc import Iterable
from typing import Any

from engram.core import limits
from engram.core.checks import checked_list, checked_literal, required_text
from engram.core.errors import Ambiguous, InvalidInput
from engram.core.memory_marks import is_captured
from engram.core.records import Activity, Memory
from engram.core.requests import Filters, from_mapping
from engram.features.forgetting import forget as in_store
from engram.features.forgetting import screening
from engram.features.forgetting.everywhere import Erased, Remnant, erase_text, remains
from engram.features.sync.folders import erase_from_folders
from engram.handle import Handle
from engram.language.secrets.values import looks_chosen
from engram.language.shape import one_line
from engram.search.lookup import list_memories

_SHORTEST, _MOST_WORDS, _MOST_SOUGHT = 8, 5, 20


def forget(memory: Handle, what: str, *, everywhere: bool = False) -> Erased:
    """Erase the memory with this id, key or exact text, its earlier versions, and its source in the log.

    Returns what was erased, whose `remains` says where the text still stands. With only near matches it erases
    nothing and raises `Ambiguous`, naming them. With `everywhere`, the literal text goes from all that holds it.
    """
    if not isinstance(everywhere, bool):
        raise InvalidInput(f"everywhere cannot be {everywhere!r}. Use True or False.")
    if everywhere:
        checked_literal(required_text(what, "text to forget", memory.settings.store.max_text))
    try:
        erased = Erased(memory.run(in_store.forget, what))
    except Ambiguous as error:
        if not everywhere:
            held = map(_still_held, memory.run(remains, [what]))
            raise Ambiguous(" ".join([str(error), *held]), error.candidates) from None
        erased = Erased()
    texts = _texts_meant(what, erased)
    try:
        erased.blanked = memory.run(erase_text, texts) if everywhere else {}
    finally:
        erase_from_folders(memory)
    erased.remains = _remains(memory, texts, erased)
    return erased


def erase_secrets(memory: Handle) -> int:
    """Erase the secrets that an earlier version stored, from the backups too. Returns how many those are."""
    backups = memory.run(screening.erase_secrets)
    erase_from_folders(memory)
    return backups


def select(memory: Handle, /, *, containing: str | None = None, captured: bool = False, **filters: Any) -> list[Memory]:
    """The memories that meet every filter, for `archive_many` or `forget_many`. It needs at least one.

    It takes the filters of `list`, but keeps to your own namespace unless `namespace` names another.
    `containing` is text in the memory, its title or its why, in any case.
    `captured` keeps those that Engram took from the log by itself.
    """
    if containing is None and not captured and from_mapping(Filters, filters) == Filters():
        raise InvalidInput("Without a filter that would be every memory. Give one, such as kind or containing.")
    words = "" if containing is None else _folded(required_text(containing, "text to look for"))
    if filters.get("namespace") is None:
        filters["namespace"] = memory.caller.agent
    return [
        each
        for each in memory.run(list_memories, from_mapping(Filters, filters), None)
        if (is_captured(each) or not captured)
        and any(words in _folded(text) for text in (each.text, each.title, each.why or ""))
    ]


def archive_many(memory: Handle, memories: Iterable[Memory | str]) -> Activity | None:
    """Archive these memories or ids, all or none. Returns the one entry that `undo` takes back, if any changed."""
    return memory.run(in_store.archive_many, _ids(memories))


def forget_many(memory: Handle, memories: Iterable[Memory | str]) -> Erased:
    """Erase these memories or ids as `forget` does, all or none. Its `remains` is for the first 20."""
    erased = Erased(memory.run(in_store.forget_many, _ids(memories)))
    erase_from_folders(memory)
    erased.blanked = {}
    erased.remains = _remains(memory, [each.text.rstrip(".") or "." for each in erased[:_MOST_SOUGHT]], erased)
    return erased


def _texts_meant(what: str, erased: list[Memory]) -> list[str]:
    """What was typed, unless it only named a memory. Then it is that memory's text, in each version."""
    is_name = any(what.strip() in (each.id, each.key) for each in erased)
    said = [each.text.rstrip(".") for each in erased] if is_name else [what.strip().rstrip(".") if erased else what]
    return [each for each in said if len(each) >= _SHORTEST or not is_name]


def _remains(memory: Handle, texts: list[str], erased: Erased) -> list[Remnant]:
    """Words that may be a password are sought too, since turns can hold them in quite other sentences."""
    words = (word.strip(".,;:()\"'`") for each in erased for word in each.text.split())
    return memory.run(remains, [*texts, *list(dict.fromkeys(filter(looks_chosen, words)))[:_MOST_WORDS]])


def _still_held(remnant: Remnant) -> str:
    return f"The text itself is in: {remnant.where}. To erase it there, forget it with `--everywhere`."


def _folded(text: str) -> str:
    return one_line(text).casefold()


def _ids(memories: Iterable[Memory | str]) -> list[str]:
    given = checked_list(memories, "memories", limits.BATCH_ITEMS)
    return [each.id if isinstance(each, Memory) else each for each in given]
