"""The operations on text wherever it stands: where it remains, and erasing it from the store and its backups."""

from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass

from engram.core import limits
from engram.core.checks import checked_list, checked_literal, required_text
from engram.core.errors import NotAllowed, StoreError
from engram.core.kinds import Origin
from engram.core.records import Memory
from engram.db.backup_files import damaged_holding
from engram.db.database import WHOLE_STORE, Connection
from engram.db.fingerprints import Fingerprints
from engram.db.opening import open_database
from engram.features.forgetting.blanks import Edit, apply_edit, holders
from engram.features.forgetting.copies import own_backups, purge_backups
from engram.language.secrets import REDACTED
from engram.memories.erasure import finish_erasing, note_scrub_due
from engram.runtime import Context, operation


@dataclass(frozen=True, kw_only=True)
class Remnant:
    """A text that is still held."""

    text: str
    places: dict[str, int]
    """How many hold it, as in {"turns of the log": 3, "backups": 1}."""

    @property
    def where(self) -> str:
        return ", ".join(f"{place} ({count:,})" for place, count in self.places.items())


class Erased(list[Memory]):
    """The memories that `forget` erased."""

    remains: list[Remnant]
    """Where their text, or the text that was given, still stands."""
    blanked: dict[str, int]
    """With `everywhere`, how many rows it was taken out of, by place."""


@operation(reads=True)
def remains(ctx: Context, texts: list[str]) -> list[Remnant]:
    """Those of these texts that are still held, and where."""
    found = []
    for text in _checked(ctx, texts):
        edit = Edit.of(text)
        with ctx.read() as (db, view):
            namespaces = None if _reaches_all(ctx) else list(view.versions)
            places = Counter(each.words.called for each in holders(db, edit, namespaces))
        for path in own_backups(ctx):
            with suppress(StoreError), closing(open_database(str(path), ctx.settings.store)) as copy, copy.read() as db:
                places["backups"] += bool(holders(db, edit, namespaces, format_=copy.format))
        if _reaches_all(ctx):
            with suppress(OSError):
                places.update(f"{it}, which you must delete" for it in damaged_holding(ctx.runtime.database, text))
        if +places:
            found.append(Remnant(text=text, places=dict(+places)))
    return found


@operation()
def erase_text(ctx: Context, texts: list[str]) -> dict[str, int]:
    """Returns how many rows held any of them, by place."""
    if ctx.caller.trust is not Origin.USER:
        raise NotAllowed("Only the user can erase text everywhere. They can run `engram forget TEXT --everywhere`.")
    literals = [checked_literal(each) for each in _checked(ctx, texts)]
    edits, places = [Edit.of(each) for each in literals], Counter[str]()
    with ctx.write(shared=[WHOLE_STORE] if _reaches_all(ctx) else None) as (db, view):
        namespaces = None if _reaches_all(ctx) else list(filter(ctx.caller.may_write, view.versions))
        for literal, edit in zip(literals, edits, strict=True):
            apply_edit(ctx, db, edit, found := holders(db, edit, namespaces))
            places.update(each.words.called for each in found)
            for name in {view.agent, *(each.namespace for each in found)}:
                Fingerprints(db, name).add_literal(literal)
        note_scrub_due(db)
        ctx.conclude(db, dict(places))

    def edit_copy(copy: Context, db: Connection) -> None:
        for edit in edits:
            apply_edit(copy, db, edit, holders(db, edit, namespaces))

    try:
        purge_backups(ctx, edit_copy)
    finally:
        finish_erasing(ctx)
    return dict(places)


def _checked(ctx: Context, texts: list[str]) -> list[str]:
    """A client removes secrets before it sends them, and then neither has the server stored them."""
    listed = [each for each in checked_list(texts, "texts", limits.BATCH_ITEMS) if each != REDACTED]
    return list(dict.fromkeys(required_text(each, "text", ctx.settings.store.max_text) for each in listed))


def _reaches_all(ctx: Context) -> bool:
    return ctx.caller.holds_store and ctx.caller.trust is Origin.USER
