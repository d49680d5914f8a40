"""Engram: local, private memory for AI agents."""

__version__ = "0.1.0"

# Hooks import this package many times a minute, so nothing loads until it is named.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from engram.api import AsyncEngram, Engram
    from engram.core.anchors import Checked, Verified
    from engram.core.caller import Caller, ProjectRef
    from engram.core.corrections import Bearing, Corrections, Repeated
    from engram.core.curation import Curated, JobReport, JobState
    from engram.core.errors import (
        Ambiguous,
        EngramError,
        Forgotten,
        InvalidInput,
        ItemChanged,
        LlmError,
        MissingExtra,
        ModelError,
        NotAllowed,
        NotFound,
        SettingsError,
        StoreDamaged,
        StoreError,
        StoreUnavailable,
        WriteUnconfirmed,
    )
    from engram.core.handoffs import Handoff
    from engram.core.kinds import (
        Action,
        Answer,
        Domain,
        Event,
        Kind,
        Layer,
        Link,
        Origin,
        Role,
        Scope,
        Status,
        Topic,
        Type,
    )
    from engram.core.memory_marks import Habit, Heard
    from engram.core.records import (
        Activity,
        Briefing,
        Change,
        Changes,
        Consolidated,
        Erased,
        Hit,
        LoggedSession,
        Memory,
        NewToken,
        Remembered,
        Remnant,
        ReviewItem,
        Session,
        Settled,
        Token,
        Turn,
        TurnHit,
    )
    from engram.core.settings import Settings
    from engram.core.skills import Skill
    from engram.core.spend import Spend
    from engram.core.transcripts import ImportedTranscript
    from engram.db.backup_files import Backup
    from engram.features.backup.backups import backup, backups
    from engram.features.backup.health import StoreHealth
    from engram.features.backup.migrate import Migrated, migrate
    from engram.features.backup.restore import Restored, restore
    from engram.features.briefing.working_memory import WorkingMemory
    from engram.features.exporting.reports import ArchiveImported, Exported
    from engram.features.graph.neighbours import Entity, EntityPage, Linked, Neighbour
    from engram.features.importing.reports import Imported, ImportedFile
    from engram.features.items.values import Item
    from engram.features.meilisearch import MirrorState
    from engram.features.projects.mend import Rehomed
    from engram.features.projects.projects import Project
    from engram.features.stats import Stats
    from engram.features.summaries.rows import Summary
    from engram.features.sync.engine import Synced
    from engram.features.tree.branches import Branch, Tree

__all__ = [
    "Action",
    "Activity",
    "Ambiguous",
    "Answer",
    "ArchiveImported",
    "AsyncEngram",
    "Backup",
    "Bearing",
    "Branch",
    "Briefing",
    "Caller",
    "Change",
    "Changes",
    "Checked",
    "Consolidated",
    "Corrections",
    "Curated",
    "Domain",
    "Engram",
    "EngramError",
    "Entity",
    "EntityPage",
    "Erased",
    "Event",
    "Exported",
    "Forgotten",
    "Habit",
    "Handoff",
    "Heard",
    "Hit",
    "Imported",
    "ImportedFile",
    "ImportedTranscript",
    "InvalidInput",
    "Item",
    "ItemChanged",
    "JobReport",
    "JobState",
    "Kind",
    "Layer",
    "Link",
    "Linked",
    "LlmError",
    "LoggedSession",
    "Memory",
    "Migrated",
    "MirrorState",
    "MissingExtra",
    "ModelError",
    "Neighbour",
    "NewToken",
    "NotAllowed",
    "NotFound",
    "Origin",
    "Project",
    "ProjectRef",
    "Rehomed",
    "Remembered",
    "Remnant",
    "Repeated",
    "Restored",
    "ReviewItem",
    "Role",
    "Scope",
    "Session",
    "Settings",
    "SettingsError",
    "Settled",
    "Skill",
    "Spend",
    "Stats",
    "Status",
    "StoreDamaged",
    "StoreError",
    "StoreHealth",
    "StoreUnavailable",
    "Summary",
    "Synced",
    "Token",
    "Topic",
    "Tree",
    "Turn",
    "TurnHit",
    "Type",
    "Verified",
    "WorkingMemory",
    "WriteUnconfirmed",
    "backup",
    "backups",
    "migrate",
    "restore",
]


def __getattr__(name: str) -> object:
    """Makes the import above that gives this name."""
    if name not in __all__:
        raise AttributeError(f"module 'engram' has no attribute {name!r}")
    import ast
    from importlib import import_module
    from pathlib import Path

    imports = (each for each in ast.walk(ast.parse(Path(__file__).read_bytes())) if isinstance(each, ast.ImportFrom))
    home = next(each.module for each in imports if name in [alias.name for alias in each.names])
    globals()[name] = getattr(import_module(str(home)), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
