"""Engram: local, private memory for AI agents."""

__version__ = "0.1.0"

# The public names. Hooks import this package many times a minute, so each import is made when its name is first used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from engram.api import AsyncEngram as AsyncEngram
    from engram.api import Engram as Engram
    from engram.core.anchors import Checked as Checked
    from engram.core.anchors import Verified as Verified
    from engram.core.caller import Caller as Caller
    from engram.core.caller import ProjectRef as ProjectRef
    from engram.core.corrections import Bearing as Bearing
    from engram.core.corrections import Corrections as Corrections
    from engram.core.corrections import Repeated as Repeated
    from engram.core.errors import Ambiguous as Ambiguous
    from engram.core.errors import EngramError as EngramError
    from engram.core.errors import Forgotten as Forgotten
    from engram.core.errors import InvalidInput as InvalidInput
    from engram.core.errors import ItemChanged as ItemChanged
    from engram.core.errors import LlmError as LlmError
    from engram.core.errors import MissingExtra as MissingExtra
    from engram.core.errors import ModelError as ModelError
    from engram.core.errors import NotAllowed as NotAllowed
    from engram.core.errors import NotFound as NotFound
    from engram.core.errors import SettingsError as SettingsError
    from engram.core.errors import StoreDamaged as StoreDamaged
    from engram.core.errors import StoreError as StoreError
    from engram.core.errors import StoreUnavailable as StoreUnavailable
    from engram.core.errors import WriteUnconfirmed as WriteUnconfirmed
    from engram.core.handoffs import Handoff as Handoff
    from engram.core.kinds import Action as Action
    from engram.core.kinds import Answer as Answer
    from engram.core.kinds import Domain as Domain
    from engram.core.kinds import Event as Event
    from engram.core.kinds import Kind as Kind
    from engram.core.kinds import Layer as Layer
    from engram.core.kinds import Link as Link
    from engram.core.kinds import Origin as Origin
    from engram.core.kinds import Role as Role
    from engram.core.kinds import Scope as Scope
    from engram.core.kinds import Status as Status
    from engram.core.kinds import Topic as Topic
    from engram.core.kinds import Type as Type
    from engram.core.records import Activity as Activity
    from engram.core.records import Briefing as Briefing
    from engram.core.records import Hit as Hit
    from engram.core.records import Memory as Memory
    from engram.core.records import Remembered as Remembered
    from engram.core.records import ReviewItem as ReviewItem
    from engram.core.records import Turn as Turn
    from engram.core.records import TurnHit as TurnHit
    from engram.core.settings import Settings as Settings
    from engram.core.skills import Skill as Skill
    from engram.db.backup_files import Backup as Backup
    from engram.db.jobs import JobState as JobState
    from engram.features.backup.backups import backup as backup
    from engram.features.backup.backups import backups as backups
    from engram.features.backup.health import StoreHealth as StoreHealth
    from engram.features.backup.migrate import Migrated as Migrated
    from engram.features.backup.migrate import migrate as migrate
    from engram.features.backup.restore import Restored as Restored
    from engram.features.backup.restore import restore as restore
    from engram.features.briefing.working_memory import WorkingMemory as WorkingMemory
    from engram.features.exporting.reports import ArchiveImported as ArchiveImported
    from engram.features.exporting.reports import Exported as Exported
    from engram.features.forgetting.everywhere import Erased as Erased
    from engram.features.forgetting.everywhere import Remnant as Remnant
    from engram.features.graph.neighbours import Entity as Entity
    from engram.features.graph.neighbours import EntityPage as EntityPage
    from engram.features.graph.neighbours import Linked as Linked
    from engram.features.graph.neighbours import Neighbour as Neighbour
    from engram.features.importing.reports import Imported as Imported
    from engram.features.importing.reports import ImportedFile as ImportedFile
    from engram.features.importing.transcripts.past import ImportedTranscript as ImportedTranscript
    from engram.features.items.values import Item as Item
    from engram.features.learning.habits import Habit as Habit
    from engram.features.learning.live import Heard as Heard
    from engram.features.meilisearch import MirrorState as MirrorState
    from engram.features.projects.mend import Rehomed as Rehomed
    from engram.features.projects.projects import Project as Project
    from engram.features.review.inbox import Settled as Settled
    from engram.features.review.principles import Consolidated as Consolidated
    from engram.features.stats import Stats as Stats
    from engram.features.summaries.marks import Session as Session
    from engram.features.summaries.rows import Summary as Summary
    from engram.features.sync.engine import Synced as Synced
    from engram.features.tokens import NewToken as NewToken
    from engram.features.tokens import Token as Token
    from engram.features.tree.branches import Branch as Branch
    from engram.features.tree.branches import Tree as Tree
    from engram.jobs import Curated as Curated
    from engram.jobs import JobReport as JobReport
    from engram.llm.meter import Spend as Spend
    from engram.search.lookup import Change as Change
    from engram.search.lookup import Changes as Changes
    from engram.search.lookup import LoggedSession as LoggedSession
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name == "__all__":
            return __dir__()
        if not (home := _homes().get(name)):
            raise AttributeError(f"module 'engram' has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(home), name))


def __dir__() -> list[str]:
    return sorted(_homes())


def _homes() -> dict[str, str]:
    """The module of each name, as the imports above give it."""
    import re
    from pathlib import Path

    source = Path(__file__).read_text("utf-8")
    return {name: home for home, name in re.findall(r"from (engram\S+) import (\w+) as", source)}
