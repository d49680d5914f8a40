"""Where the memories of a neighbourhood stand in its picture."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from engram.features.graph.neighbours import Neighbour

_NEAR, _FAR = (225, 125), (320, 215)
_MOST_ON_RING = 8


@dataclass(frozen=True)
class _Node:
    neighbour: Neighbour
    at: tuple[int, int]
    parent: tuple[int, int]
    lines: list[str]


def laid_out(neighbours: Sequence[Neighbour]) -> list[_Node]:
    """Around the origin: direct neighbours on a ring, and theirs fanned out behind them."""
    direct = [each for each in neighbours if each.depth == 1][:_MOST_ON_RING]
    nodes = []
    for position, near in enumerate(direct):
        sector = math.tau / len(direct)
        angle = sector * position + (math.pi / len(direct) if len(direct) > 2 else 0)
        inner = _node(near, angle, _NEAR, (0, 0))
        behind = [each for each in neighbours if each.via == near.memory.id][: 6 // len(direct)]
        for place, far in enumerate(behind):
            turn = (place - (len(behind) - 1) / 2) * min(sector / len(behind), 0.5)
            nodes.append(_node(far, angle + turn + 0.25, _FAR, inner.at))
        nodes.append(inner)
    return nodes


def _node(neighbour: Neighbour, angle: float, radii: tuple[int, int], parent: tuple[int, int]) -> _Node:
    at = round(radii[0] * math.cos(angle)), round(radii[1] * math.sin(angle))
    return _Node(neighbour, at, parent, textwrap.wrap(neighbour.memory.title, 24, max_lines=2, placeholder="…"))
