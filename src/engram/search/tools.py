"""Lets "which package manager?" find "We use pnpm". The encoder knows few tools by name."""

from functools import cache
from importlib.resources import files

from engram.language.words import tokens

_LONGEST_NAME = 3  # in words
# Beside a sort's name these are a part of it, as in "CSS framework".
_GENERIC = frozenset(
    each.term
    for each in tokens("""
        tool tooling library lib framework platform service provider system product software solution backend app
        engine stack vendor sdk toolkit server data message code programming relational project team company
        standard default preferred set
    """)
)


@cache
def _tools() -> dict[tuple[str, ...], list[str]]:
    tools: dict[tuple[str, ...], list[str]] = {}
    for line in files(__package__).joinpath("tools.tsv").read_text("utf-8").splitlines()[1:]:
        names, members = line.split("\t")
        for name in names.split(", "):
            tools.setdefault(tuple(each.term for each in tokens(name) if not each.stop), []).append(members)
    return tools


def sorts_named_by(terms: list[str]) -> tuple[set[str], set[str]]:
    """Those of the terms that name a sort of tool, and the terms of its tools."""
    naming, members = set[str](), list[str]()
    for length in range(_LONGEST_NAME, 0, -1):
        names = (tuple(terms[start : start + length]) for start in range(len(terms) - length + 1))
        for name in sorted(names, key=_GENERIC.issuperset):
            if name in _tools() and naming.isdisjoint(name) and not (naming and _GENERIC.issuperset(name)):
                naming.update(name)
                members += _tools()[name]
    if not naming:
        return set(), set()
    return naming | _GENERIC.intersection(terms), {each.term for each in tokens(" ".join(members))}
