"""`Engram`: the one door to a store. Each method names an operation, which holds the rules."""

import os

from engram.api.administration import AdministrationMethods
from engram.api.bulk import BulkMethods
from engram.api.connection import DETECT, Progress, store_location
from engram.api.context import ContextMethods
from engram.api.conversations import ConversationMethods
from engram.api.curation import CurationMethods
from engram.api.exports import ExportMethods
from engram.api.frameworks import FrameworkMethods
from engram.api.importing import ImportMethods
from engram.api.learning import LearningMethods
from engram.api.structure import StructureMethods
from engram.api.transcripts import TranscriptMethods
from engram.core.errors import InvalidInput
from engram.core.records import Migrated
from engram.core.settings_file import load_settings

__all__ = ["DETECT", "Engram", "migrate", "store_location"]


class Engram(
    BulkMethods,
    CurationMethods,
    StructureMethods,
    ContextMethods,
    ConversationMethods,
    LearningMethods,
    ImportMethods,
    ExportMethods,
    FrameworkMethods,
    TranscriptMethods,
    AdministrationMethods,
):
    """One agent's memory. Safe to share between threads.

    `store` is a SQLite path, a PostgreSQL URL, or a server's URL, for which `token` decides the agent.
    `project` is a name, or None for global memories only; by default it is the git
    repository of `folder`, which is the current folder unless given. `clock` returns an aware datetime.
    `backend` runs the operations in place of the store, as the resident process's client does.
    `settings` stand in for the settings file. With `background`, a thread runs due jobs until `close()`.
    """


def migrate(
    source: str | os.PathLike[str] | None, target: str | os.PathLike[str], *, progress: Progress | None = None
) -> Migrated:
    """Copy a whole store, every agent's part of it, into an empty one, and verify the copy. None is your own store."""
    from engram.db.copying import copy_store
    from engram.db.opening import open_store

    if "" in (source, target):
        raise InvalidInput("A store's address is empty. Give a SQLite path or a postgresql:// URL.")
    settings = load_settings()
    return copy_store(store_location(source, settings), str(target), lambda at: open_store(at, settings), progress)
