"""The knowledge tree as its readers see it."""

from dataclasses import dataclass, field

from engram.domain.records import Memory


@dataclass(frozen=True, kw_only=True)
class Branch:
    path: str
    """The names from the top, as in "Testing/Fixtures". Empty for the top itself."""
    name: str
    summary: str
    size: int
    """How many memories it holds, with those of the branches below."""
    homes: tuple[str, ...]
    """Whose memories they are: "project", "global" or a shared namespace."""


@dataclass(frozen=True, kw_only=True)
class Tree(Branch):
    """One branch, opened."""

    branches: list[Branch] = field(default_factory=list)
    """Those below it, as deep as was asked for: the largest first, each followed by its own."""
    memories: list[Memory] = field(default_factory=list)
    """One page of those that are in no branch below, newest first. At the top, the unsorted are among them."""
    pages: int = 1
