"""Where the memories of a neighbourhood stand in its picture."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from engram.features.graph.neighbours import Neighbour

_NEAR, _FAR = (225, 125), (320, 215)
_LABEL = (180, 60)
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
    nodes, outer = [], []
    for position, near in enumerate(direct):
        sector = math.tau / len(direct)
        angle = sector * position + (math.pi / len(direct) if len(direct) > 2 else 0)
        inner = _node(near, angle, _NEAR, (0, 0))
        behind = [each for each in neighbours if each.via == near.memory.id][: 6 // len(direct)]
        for place, far in enumerate(behind):
            turn = (place - (len(behind) - 1) / 2) * min(sector / len(behind), 0.5)
            outer.append(_node(far, angle + turn + 0.25, _FAR, inner.at))
        nodes.append(inner)
    for node in outer:
        if all(abs(node.at[0] - it.at[0]) >= _LABEL[0] or abs(node.at[1] - it.at[1]) >= _LABEL[1] for it in nodes):
            nodes.insert(0, node)
    return nodes


def _node(neighbour: Neighbour, angle: float, radii: tuple[int, int], parent: tuple[int, int]) -> _Node:
    at = round(radii[0] * math.cos(angle)), round(radii[1] * math.sin(angle))
    return _Node(neighbour, at, parent, textwrap.wrap(neighbour.memory.title, 24, max_lines=2, placeholder="…"))
