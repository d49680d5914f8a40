"""The CommonMark parser, for blocks only, with the rules that can take too much time or text held in check."""

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

_MOST_UNMARKED_LINES = 5
_FENCES = ("```", "~~~")


def block_tokens(text: str) -> list[Token]:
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
