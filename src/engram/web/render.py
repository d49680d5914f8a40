"""Templates into HTML, with the filters that they use and the geometry of the graph and the charts.

Everything is escaped, and nothing is ever marked as safe.
"""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from engram.core.kinds import Kind, Layer
from engram.core.times import zone_named
from engram.features.graph.neighbours import Neighbour
from engram.language.shape import clip, counted
from engram.web.pages import Values, Visit, url

_MENTION = re.compile(r"\b([0-9a-z]{10})(?= \(\d{4}-)")  # how a note names another memory: its id, then its date
_NEAR, _FAR = (225, 125), (320, 215)
_MOST_ON_RING = 8


def render(template: str, values: Values, visit: Visit | None) -> str:
    notice = None
    if visit and not template.startswith("_"):  # a part of a page has no place for it
        notice, visit.login.notice = visit.login.notice, None
    zone = zone_named(visit.memory.caller.timezone) if visit else UTC
    return _templates().get_template(template).render(values, visit=visit, notice=notice, zone=zone)


@cache
def _templates() -> Environment:
    loader = PackageLoader(__package__)
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.globals.update(url=url, kinds=list(Kind), layers=list(Layer))
    templates.globals.update(draw={"graph": _graph, "share": _share, "line": _line})
    templates.filters.update(day=_day, clock=_clock, n="{:,}".format, counted=counted, clip=clip)
    templates.filters.update(split_at_ids=_MENTION.split)
    return templates


@pass_context
def _day(context: Context, moment: datetime) -> str:
    return f"{moment.astimezone(context['zone']):%d %b %Y}".removeprefix("0")


@pass_context
def _clock(context: Context, moment: datetime) -> str:
    return f"{moment.astimezone(context['zone']):%H:%M}"


@dataclass(frozen=True)
class _Node:
    neighbour: Neighbour
    at: tuple[int, int]
    parent: tuple[int, int]
    lines: list[str]


def _graph(neighbours: Sequence[Neighbour]) -> list[_Node]:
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


def _share(value: float, whole: float) -> float:
    """As a percentage."""
    return round(100 * min(max(value / whole, 0), 1), 2) if whole else 0


def _line(values: Sequence[int]) -> str:
    """The points of a line in a box of 100 by 100, with zero at the bottom."""
    most, steps = max(values, default=0), max(len(values) - 1, 1)
    return " ".join(f"{_share(step, steps)},{100 - _share(value, most):.2f}" for step, value in enumerate(values))
