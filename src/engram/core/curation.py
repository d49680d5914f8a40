"""What background jobs report."""

from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True)
class Work:
    """One bounded piece of a job."""

    counts: dict[str, int] = field(default_factory=dict)
    """By labels that read well before a number, such as "turns read" or "dropped as filler"."""
    notes: list[str] = field(default_factory=list)
    """Lines for the user. They are shown, never stored."""
    more: bool = False
    """Whether work is left, so that the job should run again at once."""


@dataclass(frozen=True, kw_only=True)
class JobReport:
    job: str
    namespace: str
    """Empty for a job that concerns the whole store."""
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True)
class Curated:
    """What one call of `curate` did."""

    jobs: list[JobReport]
    """Those that ran."""

    @property
    def failed(self) -> list[JobReport]:
        return [each for each in self.jobs if each.error]

    def counts(self, job: str) -> dict[str, int]:
        """A job's counts, summed over its namespaces."""
        total: dict[str, int] = {}
        for label, count in (pair for each in self.jobs if each.job == job for pair in each.counts.items()):
            total[label] = total.get(label, 0) + count
        return total


@dataclass(frozen=True, kw_only=True)
class JobState:
    job: str
    namespace: str
    ran_at: datetime | None = None
    """When it last finished its work."""
    failures: int = 0
    """In a row."""
    failed_at: datetime | None = None
    error: str | None = None
    is_running: bool = False


@dataclass(frozen=True, kw_only=True)
class Backup:
    path: str
    at: datetime
    bytes: int
    memories: int
    """Current ones, of every agent."""
    turns: int


@dataclass(frozen=True, kw_only=True)
class Restored:
    store: str
    backup: str
    kept: str | None
    """The file that holds what the restore replaced. None if the store was empty."""
    memories: int
    turns: int
    still_forgotten: int
    """How many of the backup's memories were left out, having been forgotten since."""
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Repaired:
    store: str
    memories: int
    turns: int
    is_rebuilt: bool = False
    """False if only the search index was wrong."""
    kept: str | None = None
    """Where the damaged file is now."""
    incomplete: list[str] = field(default_factory=list)
    """The tables of which not every row could be read."""
    backup: Backup | None = None
    from_backup: dict[str, int] = field(default_factory=dict)
    """How many rows of each table came from it."""
    missing: dict[str, int] = field(default_factory=dict)
    """How many memories, turns and items are known to be lost."""
    missing_keys: list[str] = field(default_factory=list)
    may_miss_more: bool = False
    may_have_unforgotten: bool = False
    """Whether the record of erasures was lost in part, and memories or turns came from the backup."""
    outdated_keys: list[str] = field(default_factory=list)
    """Their latest version is lost, so an earlier one is current."""
    garbled_ids: list[str] = field(default_factory=list)
