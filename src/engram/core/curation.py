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
