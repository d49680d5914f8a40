"""The operation `put_items`, and blanking in items what the user has forgotten."""

from collections.abc import Collection
from dataclasses import replace

from engram.domain import limits
from engram.domain.checks import checked_list, required_text
from engram.domain.errors import ItemChanged, NotAllowed
from engram.domain.items import ItemChange
from engram.domain.kinds import Origin
from engram.domain.times import to_micros
from engram.recall.item_search import index_of
from engram.runtime import Context
from engram.store import items
from engram.store.database import Connection
from engram.store.view import Where, next_revision
from engram.text.item_values import as_json, checked_change, with_strings
from engram.text.secrets import redact, redact_data
from engram.text.shape import canonical, sentences
from engram.write.echoes import blanked


def put_items(ctx: Context, collection: str, changes: list[ItemChange]) -> None:
    """Store or delete all of these, in order, or none."""
    if ctx.caller.trust is Origin.UNTRUSTED:
        raise NotAllowed("An untrusted caller cannot change items. Use a token with more trust.")
    changes = checked_list(changes, "items", limits.BATCH_ITEMS)
    collection, changes = required_text(collection, "collection"), [_cleaned(ctx, each) for each in changes]
    encoder = ctx.runtime.encoders.get() if any(each.data and each.searched != [] for each in changes) else None
    indexes = [index_of(ctx, each.data or {}, each.searched, encoder) for each in changes]
    with ctx.write(shared=()) as (db, view):
        revision = next_revision(db, view.agent)
        for change, index in zip(changes, indexes, strict=True):
            where = items.at(view.agent, collection, change.path)
            if change.if_revision is not None and change.if_revision != items.revision_of(db, where):
                raise ItemChanged(f"Nothing was stored: {change.path} has changed meanwhile. Read it and try again.")
            if change.data is None:
                items.delete(db, where)
            else:
                number = items.put(db, where.parameters, revision, to_micros(ctx.now), change.data, change.searched)
                items.set_index(db, number, revision, index)
        ctx.conclude(db, None)


def _cleaned(ctx: Context, given: ItemChange) -> ItemChange:
    change = checked_change(given, ctx.settings.store.max_text)
    searched = change.searched and [redact(text)[0] for text in change.searched]
    return replace(change, data=redact_data(change.data)[0], searched=searched)


def blank_in_items(db: Connection, namespace: str, forgotten: Collection[str]) -> None:
    """Only the very sentences go, not those like them: an item is a program's data."""
    said = {canonical(text[start:end]) for text in forgotten for start, end in sentences(text)}
    doomed = {sentence for sentence in said if " " in sentence or not sentence.isascii()}
    removed: list[str] = []

    def without(text: str) -> str:
        left, gone = blanked(text, lambda sentence: not doomed.isdisjoint(_readings(sentence)))
        removed.extend(gone)
        return left

    changed = []
    for number, data, searched in items.contents(db, Where("i.namespace = ?", (namespace,))):
        removed.clear()
        data, searched = with_strings([data, searched], without)
        if removed:
            # A searched text may hold part of the data as JSON.
            quoted = [as_json(sentence)[1:-1] for sentence in removed]
            searched = searched and [text for text in searched if not any(each in text for each in quoted)]
            changed.append((number, data, searched))
    for number, data, searched in changed:
        items.rewrite(db, number, next_revision(db, namespace), data, searched)


def _readings(sentence: str) -> set[str]:
    """As it stands, and without the mark of a list or a heading."""
    return {canonical(sentence), canonical(sentence.lstrip("-*+>#• "))}
