"""Templates into HTML, with the filters that they use and the geometry of the charts.

Everything is escaped, and only `markdown.py` marks anything as safe.
"""

import hashlib
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from engram.core.kinds import Kind, Layer
from engram.core.times import zone_named
from engram.features.review.actors import actor_of, deed_of
from engram.language.shape import clip, counted
from engram.web import editor, markdown
from engram.web.visit import Notice, Values, Visit, url, url_in

_STATIC = {"site.css": "text/css", "site.js": "text/javascript", "icon.svg": "image/svg+xml"}
_MENTION = re.compile(r"\b([0-9a-z]{10})(?= \(\d{4}-)")  # how a note names another memory: its id, then its date


def render(template: str, values: Values, visit: Visit | None, notice: Notice | None = None) -> str:
    zone = zone_named(visit.memory.caller.timezone) if visit else UTC
    return _templates().get_template(template).render(values, visit=visit, notice=notice, zone=zone)


class Static(NamedTuple):
    content: bytes
    type: str
    version: str


@cache
def static_files() -> dict[str, Static]:
    """By name. The styles are served as one file, and so are the scripts: base first, then by name."""
    parts = sorted((files(__package__) / "static").iterdir(), key=lambda it: (not it.name.startswith("base."), it.name))
    served = {}
    for name, type_ in _STATIC.items():
        content = b"\n".join(each.read_bytes() for each in parts if each.name.endswith(name[name.index(".") :]))
        served[name] = Static(content, type_, hashlib.sha256(content).hexdigest()[:12])
    return served


def _static(name: str) -> str:
    return f"/ui/static/{name}?{static_files()[name].version}"


@cache
def _templates() -> Environment:
    loader = PackageLoader(__package__)
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.globals.update(static=_static, url=url, url_in=url_in, kinds=list(Kind), layers=list(Layer))
    templates.globals.update(actor_of=actor_of, deed_of=deed_of)
    templates.globals.update(draw={"share": _share, "line": _line})
    templates.filters.update(day=_day, date=_date, clock=_clock, n="{:,}".format, counted=counted, clip=clip)
    templates.filters.update(split_at_ids=_MENTION.split, heading=editor.heading_of)
    templates.filters.update(markdown=markdown.as_blocks, inline=markdown.as_line)
    return templates


@pass_context
def _day(context: Context, moment: datetime) -> str:
    return f"{moment.astimezone(context['zone']):%d %b %Y}".removeprefix("0")


@pass_context
def _date(context: Context, day: datetime | str) -> str:
    """Without the year, of a moment or of a day such as "2026-03-01"."""
    local = date.fromisoformat(day) if isinstance(day, str) else day.astimezone(context["zone"])
    return f"{local:%d %b}".removeprefix("0")


@pass_context
def _clock(context: Context, moment: datetime) -> str:
    return f"{moment.astimezone(context['zone']):%H:%M}"


def _share(value: float, whole: float) -> float:
    """As a percentage."""
    return round(100 * min(max(value / whole, 0), 1), 2) if whole else 0


def _line(values: Sequence[int]) -> str:
    """The points of a line in a box of 100 by 100, with zero at the bottom."""
    most, steps = max(values, default=0), max(len(values) - 1, 1)
    return " ".join(f"{_share(step, steps)},{100 - _share(value, most):.2f}" for step, value in enumerate(values))
