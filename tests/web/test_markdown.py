"""What a memory's Markdown may become, whatever it says."""

import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engram.web.markdown import MOST_CHARS, as_blocks, as_line

PIECES = [
    "[",
    "![",
    "](",
    ")",
    "<",
    ">",
    '"',
    "*",
    "_",
    "`",
    "```",
    "\n",
    "|",
    "|-:",
    "# ",
    "- ",
    "1. ",
    "7. ",
    " ",
    "a",
]
PIECES += ["javascript:", "https://a/", "data:image/png;", "&#106;", "\\", "<script>", " onclick=", "]: "]
TAGS = "p br h3 em strong s code pre ul ol li blockquote hr table thead tbody tr th td a"


def tags_in(html):
    parser, found = HTMLParser(), []
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(str(html))
    return found


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_gives_only_harmless_tags(text):
    for tag, attributes in tags_in(as_blocks(text)):
        assert tag in TAGS.split() and attributes.keys() <= {"href", "title", "rel", "start", "class"}
        assert re.match("https?://|mailto:", attributes.get("href", "https://"), re.IGNORECASE)
        assert attributes.get("class", "language-").startswith("language-")
    assert {tag for tag, _ in tags_in(as_line(text))} <= {"code", "em", "strong", "s"}


@pytest.mark.parametrize(
    "text",
    ["[" * 10**6, "- *a*\n" * 10**5, "|a" * 1000 + "\n" + "|-" * 1000 + "\n" + "a\n" * 2000],
    ids=["brackets", "items", "implied cells"],
)
def test_the_work_is_bounded_and_no_text_is_lost(text):
    html = as_blocks(f"{text}<the end>")
    assert len(tags_in(html)) < MOST_CHARS and "&lt;the end&gt;" in html


def test_paths_and_patterns_keep_their_characters():
    text = r"Leave C:\_work\.env, __init__.py and &amp; alone\n\n[x]: https://example.org".replace(r"\n", "\n")
    assert as_blocks(text).striptags() == " ".join(text.split())
