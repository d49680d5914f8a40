"""Where the memories of a neighbourhood stand in its picture."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from engram.features.graph.neighbours import Neighbour

_NEAR, _FAR = (225, 125), (320, 215)
_LABEL = (180, 60)
_TURNS = (0, 0.3, -0.3, 0.6, -0.6)
_MOST_ON_RING = 8


@dataclass(frozen=True)
class _Node:
    neighbour: Neighbour
    at: tuple[int, int]
    parent: tuple[int, int]
    lines: list[str]


def laid_out(neighbours: Sequence[Neighbour]) -> list[_Node]:
    """Around the origin: direct neighbours on a ring, and theirs fanned out behind them where there is room."""
    direct = [each for each in neighbours if each.depth == 1][:_MOST_ON_RING]
    count = len(direct)
    angles = {it.memory.id: (math.tau * at + math.pi * (count > 2)) / count for at, it in enumerate(direct)}
    inner = {each.memory.id: _node(each, angles[each.memory.id], _NEAR, (0, 0)) for each in direct}
    nodes = list(inner.values())
    for far in (each for each in neighbours if each.via in inner):
        places = (_node(far, angles[far.via] + turn, _FAR, inner[far.via].at) for turn in _TURNS)
        if free := next((each for each in places if not any(_overlap(each, it) for it in nodes)), None):
            nodes.insert(0, free)
    return nodes


def _overlap(one: _Node, other: _Node) -> bool:
    return all(abs(a - b) < size for a, b, size in zip(one.at, other.at, _LABEL, strict=True))


def _node(neighbour: Neighbour, angle: float, radii: tuple[int, int], parent: tuple[int, int]) -> _Node:
    at = round(radii[0] * math.cos(angle)), round(radii[1] * math.sin(angle))
    return _Node(neighbour, at, parent, textwrap.wrap(neighbour.memory.title, 24, max_lines=2, placeholder="…"))
