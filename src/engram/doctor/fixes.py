"""What `doctor --fix` does before the checks run. No fix destroys anything that cannot be made again."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from engram.core import plain_files
from engram.core.errors import ModelError
from engram.core.settings import EncoderSettings
from engram.core.settings_file import load_settings
from engram.doctor.findings import Finding, Level, Subject
from engram.features.backup import repair
from engram.features.backup.repair import Repaired
from engram.language.encoder import Encoder
from engram.language.source import damaged_files, download_model, find_model, is_folder
from engram.remote import resident

_MOST_NAMED = 20
_ALSO_LOST = {
    "tokens": "tokens (`engram token list` shows those that are left)",
    "edges": "links",
    "inbox": "the review inbox",
    "inbox_memories": "the review inbox",
    "journal": "what `engram undo` can take back",
    "journal_memories": "what `engram undo` can take back",
    "projects": "projects' names",
    "project_aliases": "projects' names",
    "entity_aliases": "aliases",
    "branches": "the tree",
    "placements": "the tree",
    "summary_points": "summaries",
    "changes": "the change feed",
    "fingerprints": "the record of what was forgotten, which keeps an import from bringing it back",
}


def store(subject: Subject) -> Iterator[Finding]:
    resident.free_file(subject.wiring.store)
    if repaired := repair.repair(store=subject.wiring.store):
        yield Finding("store", Level.MENDED, " ".join(_what_was_done(repaired)))
        yield from _losses(repaired)
        if repaired.kept:
            message = f"The damaged file is kept as {repaired.kept}, where `forget` does not reach."
            fix = "Delete it once you miss nothing, and restart any program that had the store open."
            yield Finding("store", Level.WARNING, message, fix)


def model(subject: Subject) -> Iterator[Finding]:
    chosen = load_settings().encoder
    if chosen.model == "none" or not (damaged_files(chosen) or _fails_to_load(chosen)) or is_folder(chosen):
        return
    before = _stamp(chosen)
    download_model(chosen)
    if _stamp(chosen) != before:
        resident.stop(subject.wiring.store)  # it has the damaged one loaded
        if subject.wiring.store_exists:
            repair.embed(store=subject.wiring.store, anew=True)
        yield Finding("model", Level.MENDED, f"Fetched {chosen.model} again, and made the vectors anew.")


def vectors(subject: Subject) -> Iterator[Finding]:
    if subject.wiring.store_exists and _has_model() and (embedded := repair.embed(store=subject.wiring.store)):
        yield Finding("model", Level.MENDED, f"Passages embedded: {embedded:,}.")


def meilisearch(subject: Subject) -> Iterator[Finding]:
    if load_settings().meilisearch.url and subject.memory:
        state = subject.memory.meilisearch_state()
        if state.has_drifted or state.waiting:
            subject.memory.sync_meilisearch(rebuild=state.has_drifted)
            yield Finding("meilisearch", Level.MENDED, f"Brought {state.label} up to date.")


def erased_secrets(subject: Subject) -> Iterator[Finding]:
    """Not among the fixes, since it cannot be undone."""
    if subject.memory:
        backups = subject.memory.erase_secrets()
        yield Finding("secrets", Level.MENDED, f"Erased from the store, its folders and its backups ({backups:,}).")


FIXES: dict[str, Callable[[Subject], Iterable[Finding]]] = {
    "store": store,
    "model": model,
    "vectors": vectors,
    "meilisearch": meilisearch,
}


def _fails_to_load(chosen: EncoderSettings) -> bool:
    try:
        return bool((files := find_model(chosen)) and not Encoder(files, 1))
    except ModelError:
        return True


def _stamp(chosen: EncoderSettings) -> list[str]:
    with suppress(ModelError):
        if files := find_model(chosen):
            return [plain_files.stamp(str(path)) for path in (files.network, files.tokenizer)]
    return []


def _has_model() -> bool:
    chosen = load_settings().encoder
    return chosen.model != "none" and find_model(chosen) is not None


def _what_was_done(repaired: Repaired) -> Iterator[str]:
    yield f"Rebuilt {repaired.store}." if repaired.is_rebuilt else f"Rebuilt the search index of {repaired.store}."
    yield f"Memories: {repaired.memories:,}. Turns: {repaired.turns:,}."
    if not (repaired.incomplete or repaired.from_backup or repaired.garbled_ids):
        yield "Nothing was lost."


def _losses(repaired: Repaired) -> Iterator[Finding]:
    for message, fix in _shortfalls(repaired):
        yield Finding("store", Level.WARNING, message, fix)


def _shortfalls(repaired: Repaired) -> Iterator[tuple[str, str | None]]:
    backup = repaired.backup
    when = f"{backup.at.astimezone():%Y-%m-%d %H:%M}" if backup else ""
    if backup and (
        taken := _counts({name: repaired.from_backup.get(name, 0) for name in ("memories", "turns", "items")})
    ):
        yield f"Taken from {backup.path}, as they were on {when}: {taken}.", None
    if repaired.missing:
        keys = f" The memories' keys: {_named(repaired.missing_keys)}." if repaired.missing_keys else ""
        yield f"Lost, and in no backup: {_counts(repaired.missing)}.{keys}", None
    if repaired.may_miss_more:
        since = f"Anything written after {when}" if backup else "There is no sound backup, and anything"
        yield f"{since} may be missing: too little could be read to tell.", "`engram import` reads transcripts again."
    if repaired.outdated_keys:
        message = f"An earlier version is current again, since the latest is lost: {_named(repaired.outdated_keys)}."
        yield message, "Check each with `engram show`."
    if repaired.garbled_ids:
        yield f"The text is garbled in: {_named(repaired.garbled_ids)}.", "Correct each with `engram update`."
    if repaired.may_have_unforgotten:
        message = "The record of erasures was damaged. What `forget` had not yet erased from the backup is back."
        yield message, "Forget again what you forgot lately."
    if others := sorted({told for table, told in _ALSO_LOST.items() if table in repaired.incomplete}):
        yield f"Changes{f' after {when}' if backup else ''} may be missing from: {'; '.join(others)}.", None


def _counts(rows: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in rows.items() if count)


def _named(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
