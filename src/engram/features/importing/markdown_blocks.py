"""Cuts Markdown into its top-level blocks. Each keeps the text as it was written, and its lines."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain, repeat

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from engram.features.importing.claims import LineCounter, Problem, Reading
from engram.language.shape import clip

# Headings are repeated in every claim below them, so their length multiplies.
MAX_HEADING_CHARACTERS = 200


class Shape(Enum):
    HEADING = auto()
    PROSE = auto()
    CODE = auto()
    BULLETS = auto()
    STEPS = auto()
    TABLE = auto()
    BREAK = auto()


@dataclass
class Block:
    """`parts` are a list's items without their markers, or a table's rows spelled out with the header."""

    shape: Shape
    text: str
    first_line: int
    last_line: int
    level: int = 0
    parts: list["Block"] = field(default_factory=list)
    is_item: bool = False


_SHAPES = {
    "heading": Shape.HEADING,
    "fence": Shape.CODE,
    "code_block": Shape.CODE,
    "bullet_list": Shape.BULLETS,
    "ordered_list": Shape.STEPS,
    "table": Shape.TABLE,
    "hr": Shape.BREAK,
}
_LIST_MARKER = re.compile(r"^ *+(?:[-+*]|\d++[.)])[ \t]*+")
_CELL = re.compile(r"\|((?:\\.|`[^`]{0,500}+`|[^|])*+)")
_COMMENT = re.compile(r"<!--(?:.*?-->|(.*))", re.DOTALL)
_MOST_UNMARKED_LINES = 5
_FENCES = ("```", "~~~")
_OPEN_FENCE = "This code fence is never closed, so the code is taken to end at its first blank line."


def parse_blocks(text: str, reading: Reading | None = None) -> list[Block]:
    """The blocks that say something: comments and bare HTML tags are left out. `reading` is told what was amiss."""
    text = re.sub(r"(?m)^([ \t]*+)(?:[•◦▪][ \t\xa0]|[-*]\xa0)", r"\1- ", text)
    text = re.sub(r"(?m)^(#{1,6})\xa0", r"\1 ", text)
    lines, reading = text.split("\n"), reading or Reading()
    blocks = (_block(node, lines, reading) for node in SyntaxTreeNode(_tokens(text)).children)
    return [block for block in blocks if block.text]


def _block(node: SyntaxTreeNode, lines: list[str], reading: Reading) -> Block:
    block = _source_of(node, lines)
    block.shape = _SHAPES.get(node.type, Shape.PROSE)
    if block.shape is Shape.HEADING:
        block.text, block.level = node.children[0].content, int(node.tag[1])
        if "\n" in block.text or (node.markup == "-" and block.text.endswith(".")):
            block.shape = Shape.PROSE  # A paragraph with a rule right under it.
    elif block.shape in (Shape.BULLETS, Shape.STEPS):
        block.parts = [_item(child, lines) for child in node.children]
    elif block.shape is Shape.TABLE:
        block.parts = list(_rows(block))
    elif node.type == "blockquote":
        block.text = re.sub(r"(?m)^ *+> ?", "", block.text).strip()
    elif node.type == "fence" and block.text.rpartition("\n")[2].strip().strip(node.markup[0]):
        reading.warnings.append(Problem(block.first_line, _OPEN_FENCE))
    elif node.type == "html_block":
        counter = LineCounter(block.text, block.first_line)
        for comment in _COMMENT.finditer(block.text):
            if comment[1] is None and len(comment[0][4:-3].split()) > 1:  # a sentence, and not just a marker
                reading.skipped.append(Problem(counter.line_at(comment.start()), "It is an HTML comment."))
        visible = _COMMENT.sub(lambda comment: comment[1] or "", block.text).strip()
        block.text = visible if re.sub(r"<[^<>]*+>", "", visible).strip() else ""
    return block


def _source_of(node: SyntaxTreeNode, lines: list[str]) -> Block:
    start, end = node.map or (0, 0)
    text = textwrap.dedent("\n".join(line.rstrip() for line in lines[start:end])).rstrip()
    return Block(Shape.PROSE, text, start + 1, start + 1 + text.count("\n"))


def _item(node: SyntaxTreeNode, lines: list[str]) -> Block:
    item = _source_of(node, lines)
    item.is_item = True
    first, _, rest = item.text.partition("\n")
    item.text = f"{_LIST_MARKER.sub('', first)}\n{textwrap.dedent(rest)}".strip()
    return item


def _rows(table: Block) -> Iterator[Block]:
    header, _, *rows = table.text.split("\n")
    names = [clip(name.strip("*"), MAX_HEADING_CHARACTERS) if rows else name.strip("*") for name in _cells(header)]
    if not rows:
        yield Block(Shape.PROSE, "; ".join(names), table.first_line, table.last_line)
    for line, row in enumerate(rows, start=table.first_line + 2):
        cells = _cells(row)
        if len(cells) > 1 and [name.lower() for name in names[1:2]] == ["value"]:
            cells[:2] = [f"{cells[0]}: {cells[1]}", ""]
            names[0] = ""  # "Port: 5432" says more than "Setting: Port; Value: 5432".
        labelled = zip(chain(names, repeat("")), cells, strict=False)
        text = "; ".join(f"{name}: {cell}" if name else cell for name, cell in labelled if cell)
        yield Block(Shape.PROSE, text, line, line)


def _cells(row: str) -> list[str]:
    """Unlike the parser, keep a pipe inside code, and the cells that have no column."""
    return [cell.strip().replace("\\|", "|") for cell in _CELL.findall("|" + row.strip().removeprefix("|"))]


def _tokens(text: str) -> list[Token]:
    """CommonMark's blocks, with the rules that can take too much time or text held in check."""
    # Without the `reference` rule, a link definition is kept as a paragraph instead of vanishing.
    parser = MarkdownIt("commonmark").enable("table").disable(["inline", "reference"])
    parser.block.ruler.at("table", _table, {"alt": ["paragraph"]})
    parser.block.ruler.at("blockquote", _quotation, {"alt": ["paragraph", "blockquote", "list"]})
    parser.block.ruler.at("fence", _fence, {"alt": ["paragraph", "blockquote", "list"]})
    return parser.parse(text)


def _fence(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """One that is never closed ends at its first blank line, instead of taking the rest of the file."""
    is_fence = rules_block.fence(state, start, end, True)
    if silent or not is_fence or state.level:
        return is_fence and rules_block.fence(state, start, end, silent)
    if "closers" not in state.env:  # by its mark, the last line that could close a fence
        marks = ((_text_of(state, line).rstrip(), line) for line in range(end))
        state.env["closers"] = {mark: line for mark, line in marks if mark[:3] in _FENCES and not mark.strip(mark[0])}
    opening = _text_of(state, start)
    mark = opening[: len(opening) - len(opening.lstrip(opening[0]))]
    if not any(line > start and closer.startswith(mark) for closer, line in state.env["closers"].items()):
        end = next((line for line in range(start + 2, end) if state.isEmpty(line)), end)
    return rules_block.fence(state, start, end, False)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Only its lines. The library's rule makes tokens for every column of every row, even of a row with one cell."""
    is_table = rules_block.table(state, start, end, True)
    if is_table and not silent:
        parent, state.parentType = state.parentType, "table"
        state.line = next((line for line in range(start + 2, end) if _ends_table(state, line, end)), end)
        state.push("table", "table", 0).map = [start, state.line]
        state.parentType = parent
    return is_table


def _ends_table(state: StateBlock, line: int, end: int) -> bool:
    if not _text_of(state, line).strip() or state.sCount[line] < state.blkIndent or state.is_code_block(line):
        return True
    return any(rule(state, line, end, True) for rule in state.md.block.ruler.getRules("blockquote"))


def _quotation(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """The library's rule looks through all the lines without `>` that might continue it, anew for each quotation."""
    is_quotation = rules_block.blockquote(state, start, end, True)
    if silent or not is_quotation:
        return is_quotation
    reach, unmarked = start, 0
    while reach < end and unmarked <= _MOST_UNMARKED_LINES:
        unmarked += not _text_of(state, reach).startswith(">")
        reach += 1
    return rules_block.blockquote(state, start, reach, False)


def _text_of(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]
