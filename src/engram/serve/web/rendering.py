"""Templates, and the filters that they use. Everything is escaped, and nothing is ever marked as safe."""

import re
from datetime import UTC, datetime, tzinfo
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from engram.domain.kinds import Kind, Layer
from engram.domain.times import zone_named
from engram.serve.web import drawing
from engram.serve.web.visit import Page, Visit, url

_MENTION = re.compile(r"\b([0-9a-z]{10})(?= \(\d{4}-)")
"""How a note names another memory: its id, then its date."""


def render(page: Page, visit: Visit | None) -> str:
    notice = None
    if visit and not page.template.startswith("_"):  # a fragment has no place for it
        notice, visit.login.notice = visit.login.notice, None
    zone = zone_named(visit.memory.caller.timezone) if visit else UTC
    return _templates().get_template(page.template).render(page.values, visit=visit, notice=notice, zone=zone)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.globals.update(url=url, draw=drawing, kinds=list(Kind), layers=list(Layer))
    templates.filters.update(day=_day, clock=_clock, n="{:,}".format, counted=_counted, clip=drawing.clipped)
    templates.filters.update(split_at_ids=_MENTION.split)
    return templates


def _local(context: Context, moment: datetime) -> datetime:
    zone: tzinfo = context["zone"]
    return moment.astimezone(zone)


@pass_context
def _day(context: Context, moment: datetime) -> str:
    local = _local(context, moment)
    return f"{local.day} {local:%b %Y}"


@pass_context
def _clock(context: Context, moment: datetime) -> str:
    return f"{_local(context, moment):%H:%M}"


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
