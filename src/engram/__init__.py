"""Engram: local, private memory for AI agents."""

__version__ = "0.1.0"

# Hooks import this package many times a minute, so nothing loads until it is named.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from engram.api import Engram, migrate
    from engram.async_api import AsyncEngram
    from engram.domain.corrections import Bearing, Repeated
    from engram.domain.curation import Curated
    from engram.domain.errors import (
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
        StoreError,
        StoreUnavailable,
        WriteUnconfirmed,
    )
    from engram.domain.exports import ArchiveImported, Exported
    from engram.domain.graph import Entity, EntityPage, Linked, Neighbour
    from engram.domain.handoffs import Handoff
    from engram.domain.items import Item
    from engram.domain.kinds import Action, Domain, Event, Kind, Layer, Origin, Role, Scope, Status, Type
    from engram.domain.records import (
        Activity,
        Briefing,
        Change,
        Changes,
        Consolidated,
        Hit,
        Imported,
        LoggedSession,
        Memory,
        Project,
        Remembered,
        ReviewItem,
        Settled,
        Turn,
        TurnHit,
    )
    from engram.domain.skills import Skill
    from engram.domain.spend import Spend
    from engram.domain.stats import Stats
    from engram.domain.summaries import Summary
    from engram.domain.tree import Branch, Tree
    from engram.domain.working import WorkingMemory
    from engram.safekeeping import backup, backups, restore

__all__ = [
    "Action",
    "Activity",
    "Ambiguous",
    "ArchiveImported",
    "AsyncEngram",
    "Bearing",
    "Branch",
    "Briefing",
    "Change",
    "Changes",
    "Consolidated",
    "Curated",
    "Domain",
    "Engram",
    "EngramError",
    "Entity",
    "EntityPage",
    "Event",
    "Exported",
    "Forgotten",
    "Handoff",
    "Hit",
    "Imported",
    "InvalidInput",
    "Item",
    "ItemChanged",
    "Kind",
    "Layer",
    "Linked",
    "LlmError",
    "LoggedSession",
    "Memory",
    "MissingExtra",
    "ModelError",
    "Neighbour",
    "NotAllowed",
    "NotFound",
    "Origin",
    "Project",
    "Remembered",
    "Repeated",
    "ReviewItem",
    "Role",
    "Scope",
    "SettingsError",
    "Settled",
    "Skill",
    "Spend",
    "Stats",
    "Status",
    "StoreError",
    "StoreUnavailable",
    "Summary",
    "Tree",
    "Turn",
    "TurnHit",
    "Type",
    "WorkingMemory",
    "WriteUnconfirmed",
    "backup",
    "backups",
    "migrate",
    "restore",
]


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name in __all__:
        records = (
            "domain.corrections",
            "domain.curation",
            "domain.records",
            "domain.exports",
            "domain.graph",
            "domain.handoffs",
            "domain.skills",
            "domain.spend",
            "domain.stats",
            "domain.summaries",
            "domain.tree",
            "domain.items",
            "domain.working",
        )
        for home in ("domain.errors", "domain.kinds", *records, "api", "async_api", "safekeeping"):
            if found := getattr(import_module(f"engram.{home}"), name, None):
                return found
    raise AttributeError(f"module 'engram' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
