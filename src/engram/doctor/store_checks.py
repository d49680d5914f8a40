"""The settings file, the store and the model."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from engram.core.credentials import is_server
from engram.core.errors import MEND, EngramError, NotAllowed
from engram.core.installation import quoted
from engram.core.paths import settings_file
from engram.core.settings import DEFAULT_MODEL, MULTILINGUAL
from engram.core.settings_file import load_settings
from engram.doctor.findings import Finding, Level, Subject, from_error
from engram.features.backup import repair
from engram.language.encoder import Encoder
from engram.language.source import damaged_files, find_model
from engram.llm.headless import headless_client
from engram.search.index import CATCH_UP

_SPARE_BYTES = 10_000_000


def settings(subject: Subject) -> Iterator[Finding]:
    if (chosen := load_settings().llm).is_client:
        headless_client(chosen.provider)  # raises for a name that is none
    path = settings_file()
    yield Finding("settings", Level.OK, str(path) if path.exists() else f"The defaults; there is no {path}")


def store(subject: Subject) -> Iterator[Finding]:
    if is_server(subject.wiring.store) and (memory := subject.memory):
        memory.list(limit=1)
        yield Finding("store", Level.OK, f"{memory.store} answers, and accepts the token of {memory.agent_id}.")
        return
    path = Path(subject.wiring.store)
    if not (health := subject.health):
        nearest = next(folder for folder in path.parents if folder.exists())
        if nearest.is_dir() and os.access(nearest, os.W_OK):
            yield Finding("store", Level.OK, f"{path} will be created by the first write.")
        else:
            fix = "Choose a writable place with ENGRAM_HOME or ENGRAM_STORE."
            yield Finding("store", Level.FAULT, f"{path} cannot be created.", fix)
        return
    if health.damage:
        yield Finding("store", Level.FAULT, f"{health.label} is damaged: {health.damage[0]}", MEND)
    elif health.index_faults:
        yield Finding("store", Level.FAULT, f"The search index is damaged. {health.index_faults[0]}", MEND)
    elif health.write_fault:
        yield from_error("store", EngramError(health.write_fault))
    elif health.is_locked:
        fix = "If this lasts, end the program that has it open."
        yield Finding("store", Level.WARNING, f"{health.label} is locked by another program.", fix)
    else:
        yield Finding("store", Level.OK, f"{health.label} is sound and writable. Memories: {health.memories:,}.")
    if health.screened:
        message = (
            f"An earlier version stored secrets, or what was off the record, in {health.screened:,} places."
            " They are no longer served, but older backups hold them."
        )
        yield Finding(
            "secrets", Level.WARNING, message, "Run `engram doctor --erase-secrets`, and change those secrets."
        )
    if os.name == "posix" and path.is_file() and path.stat().st_mode & 0o077:
        fix = f"Run `chmod 600 {quoted(str(path))}`."
        yield Finding("store", Level.WARNING, "The file is open to other users.", fix)


def projects(subject: Subject) -> Iterator[Finding]:
    if is_server(subject.wiring.store):
        return
    with suppress(EngramError):  # the check of the store has told of it
        for step in subject.memory.mend_projects(dry_run=True) if subject.memory else ():
            message = {
                "split": f"The project {step.source} also holds {step.target}, which is another repository.",
                "merged": f"The project {step.source} is out of sight, since its folder is now part of {step.target}.",
                "moved": f"Seen in every project, though they seem to belong to {step.target or 'one'}:"
                f" memories {len(step.memories):,}, sessions {step.sessions:,}.",
            }[step.action]
            yield Finding("projects", Level.WARNING, message, "Run `engram project mend`; --dry-run lists the changes.")


def disk(subject: Subject) -> Iterator[Finding]:
    """Forgetting, a backup and a repair each write a whole copy."""
    if "://" not in subject.wiring.store and (path := Path(subject.wiring.store)).is_file():
        free, needed = shutil.disk_usage(path).free, 2 * path.stat().st_size + _SPARE_BYTES
        if free < needed:
            message = f"The store's disk has only {free / 1e6:,.0f} MB free."
            yield Finding("disk", Level.WARNING, message, f"Keep {needed / 1e6:,.0f} MB free.")


def backups(subject: Subject) -> Iterator[Finding]:
    """A store that is deleted or emptied starts afresh without an error, so only its backups tell of it."""
    if "://" in subject.wiring.store:
        return
    with suppress(EngramError):  # the check of the store has told of it
        if orphans := repair.orphaned_backups(path := Path(subject.wiring.store), chosen := load_settings()):
            message = f"{orphans[-1].parent} has backups of an earlier store at this path."
            back = MEND if repair.is_lost(path, chosen) else f"Run `engram restore {quoted(str(orphans[-1]))}`."
            yield Finding("backups", Level.WARNING, message, f"{back} If you meant to start afresh, delete them.")


def model(subject: Subject) -> Iterator[Finding]:
    chosen = load_settings().encoder
    if is_server(subject.wiring.store):
        yield Finding("model", Level.OK, "The server has the model; none is needed here.")
    elif chosen.model == "none":
        yield Finding("model", Level.OK, "None, by your settings: search is by keyword.")
    elif damaged := damaged_files(chosen):
        yield Finding("model", Level.FAULT, f"{damaged[0]} is damaged.", "Run `engram doctor --fix` while online.")
    elif files := find_model(chosen):
        Encoder(files, 1)
        yield Finding("model", Level.OK, f"{chosen.model} loads.")
        with suppress(EngramError):  # the check of the store has told of it
            # The next search embeds a few by itself.
            if subject.health and (waiting := subject.health.unembedded) > CATCH_UP:
                message = f"Passages that are found by keyword only: {waiting:,}."
                yield Finding("model", Level.WARNING, message, "Run `engram index`.")
    else:
        message = f"{chosen.model} is not on this machine, so search is by keyword."
        yield Finding("model", Level.WARNING, message, "Run `engram index` while online.")


def language(subject: Subject) -> Iterator[Finding]:
    if is_server(subject.wiring.store) or load_settings().encoder.model != DEFAULT_MODEL:
        return
    with suppress(EngramError):  # the check of the store has told of it
        if subject.health and subject.health.has_foreign_prompts:
            message = "Many of your prompts are not in English. Those are searched by keyword only, and give no habits."
            fix = f'Set encoder.model = "{MULTILINGUAL}" in {settings_file()}, then run `engram stop`.'
            yield Finding("language", Level.WARNING, message, fix)


def meilisearch(subject: Subject) -> Iterator[Finding]:
    if not load_settings().meilisearch.url or is_server(subject.wiring.store) or not subject.memory:
        return
    with suppress(NotAllowed):  # a server's Meilisearch is not its clients' concern
        state = subject.memory.meilisearch_state()
        if state.has_drifted:
            message = f"{state.label} holds {state.indexed:,} memories, and the store {state.stored:,}."
            yield Finding("meilisearch", Level.WARNING, message, "Run `engram meilisearch --rebuild`.")
        elif state.waiting:
            message = f"Changes that have not reached {state.label}: {state.waiting:,}."
            yield Finding("meilisearch", Level.WARNING, message, "Run `engram meilisearch`.")
        else:
            yield Finding("meilisearch", Level.OK, f"{state.label} is up to date.")


def llm(subject: Subject) -> Iterator[Finding]:
    with suppress(EngramError):  # the check of the store has told of it
        if subject.memory and (spend := subject.memory.spend()).provider:
            yield Finding("llm", Level.OK, spend.headline)
            if spend.problem:
                yield Finding("llm", Level.WARNING, spend.problem, "`engram llm --test` tries it again.")


def jobs(subject: Subject) -> Iterator[Finding]:
    if not subject.memory:
        return
    states = subject.memory.jobs(all_agents=not is_server(subject.wiring.store))
    failing = [each for each in states if each.failures]
    for each in failing:
        whose = f" of {each.namespace}" if each.namespace else ""
        message = f"The job {each.job}{whose} is failing ({each.failures} in a row): {each.error}"
        yield Finding("jobs", Level.WARNING, message, f"It is tried again by itself, or by `engram curate {each.job}`.")
    if not failing:
        yield Finding("jobs", Level.OK, "None is failing.")
