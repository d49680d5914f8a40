"""A memory's Markdown as HTML. Its own HTML stays text, nothing is fetched, and a link leads only to the web."""

import re
from collections.abc import Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

# Crafted text takes about 10 ms for 1,000 characters, and a table as long for 500 cells, which short rows only imply.
MOST_CHARS, _MOST_CELLS, _MOST_LEVELS = 10_000, 4_000, 16
_SCHEMES = ("http://", "https://", "mailto:")
_BULLET = re.compile(r"^ {0,8}[-*] ", re.MULTILINE)
_FENCE = re.compile(r"^ {0,8}```\w{0,20}$", re.MULTILINE)
# These hide text, or take the backslashes out of paths and patterns.
_UNREAD = ["reference", "entity", "escape", "lheading"]


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(_SCHEMES)


class _Renderer(RendererHTML):
    """The library calls the method that has a token's name."""

    def link_open(self, tokens: Sequence[Token], at: int, *_: object) -> str:
        return '<a href="{0}" title="{0}" rel="noreferrer">'.format(escape(tokens[at].attrs["href"]))

    def image(self, tokens: Sequence[Token], at: int, *_: object) -> str:
        return str(escape(f"[image: {tokens[at].content} {tokens[at].attrs['src']}]"))

    def _bare(self, tokens: Sequence[Token], at: int, *_: object) -> str:
        """Without the style of a table's cell, which the page's policy forbids. `__init__` is a name, and not bold."""
        token = tokens[at]
        tag = "h3" if token.type.startswith("heading") else token.tag
        return token.markup if token.markup.startswith("_") else f"<{'/' * (token.nesting < 0)}{tag}>"

    th_open = td_open = heading_open = heading_close = em_open = em_close = strong_open = strong_close = _bare


@cache
def _parser(*unread: str) -> MarkdownIt:
    options = {"breaks": "link" not in unread, "maxNesting": _MOST_LEVELS}
    return _Parser("js-default", options, renderer_cls=_Renderer).disable([*_UNREAD, *unread])


def as_blocks(text: str) -> Markup:
    """What is past `MOST_CHARS` is shown as it was written."""
    cut = len(text) if len(text) <= MOST_CHARS else text.rfind("\n", 0, MOST_CHARS) + 1
    lines = text[:cut].splitlines()
    is_vast = len(lines) * max((line.count("|") for line in lines), default=0) > _MOST_CELLS
    html = Markup((_parser("table") if is_vast else _parser()).render(text[:cut]))
    return html + Markup('<p class="said">{}</p>').format(text[cut:]) if text[cut:] else html


def as_line(text: str) -> Markup:
    """Only code and emphasis, so that it can stand inside a link, and hides nothing."""
    start, fences = _FENCE.subn("```", _BULLET.sub("• ", text[:MOST_CHARS]))
    closed = start + " ```" * (fences % 2)  # a list clips its texts
    return Markup(_parser("link", "autolink", "image").renderInline(closed)) + text[MOST_CHARS:]
