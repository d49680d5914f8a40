"""Groups the blocks under one heading into passages that each make one claim."""

from dataclasses import dataclass
from itertools import pairwise

from engram.core.kinds import Kind
from engram.features.importing import markdown_wording as wording
from engram.features.importing.markdown_blocks import Block, Shape
from engram.features.importing.markdown_options import is_pros_or_cons, names_option
from engram.language.wrapping import unwrapped

# A longer list is split even when its items are short: one memory has to fit in a briefing.
_MAX_GROUP_CHARACTERS = 1500
# The rest of a longer lead-in is in the lead-in's own memory.
_MAX_LEAD_IN_CHARACTERS = 300


@dataclass
class Passage:
    blocks: list[Block]
    lead_in: str = ""
    kind: Kind | None = None
    option: str = ""
    """The label or opening words of a paragraph above that names an option, as a heading would."""

    @property
    def written(self) -> str:
        return self._joined([block.text for block in self.blocks])

    @property
    def text(self) -> str:
        texts = [
            each.text if each.shape is Shape.CODE else unwrapped(each.text, is_item=each.is_item)
            for each in self.blocks
        ]
        if self.blocks[0].is_item:
            texts[0] = wording.split_checkbox(texts[0])[1]
        return self._joined(texts).replace("\xa0", " ")

    def _joined(self, texts: list[str]) -> str:
        gaps = ("\n" if block.first_line <= before.last_line + 1 else "\n\n" for before, block in pairwise(self.blocks))
        return "".join(gap + text for gap, text in zip(["", *gaps], texts, strict=True))

    @property
    def is_bare(self) -> bool:
        """Whether it opens with code or a list, so that only its heading says what it is."""
        return self.blocks[0].shape is not Shape.PROSE

    @property
    def is_commands(self) -> bool:
        """Whether it is a block of shell commands, with at most a lead-in before it."""
        first = self.blocks[0]
        is_introduced = len(self.blocks) > 1 and first.shape is Shape.PROSE and wording.is_lead_in(first.text)
        return wording.is_shell_block((self.blocks[1] if is_introduced else first).text)


def group_passages(blocks: list[Block], heading: str, kind: Kind | None) -> list[Passage]:
    """`kind` is what the headings tell. Under such headings each list item is a memory, however short."""
    grouping = _Grouping(heading, kind)
    for block in blocks:
        grouping.add(block)
    return grouping.passages


class _Grouping:
    def __init__(self, heading: str, kind: Kind | None) -> None:
        self.passages: list[Passage] = []
        self._heading = heading
        self._kind = kind
        self._open: Passage | None = None  # The passage that the next block may join.
        self._option = self._last_option = ""

    def add(self, block: Block) -> None:
        if block.shape is Shape.BREAK:
            self._open, self._option, self._last_option = None, "", ""
        elif block.shape is Shape.CODE or _resumes_steps(block, self._open):
            self._place(block, join=True)
        elif block.shape is not Shape.PROSE:
            self._add_list(block)
        elif not wording.says_nothing(block.text):
            self._note_option(block.text)
            self._place(block, join=wording.continues(block.text) or wording.is_lead_in(self._paragraph_before()))
            if self._open and self._option:
                self._open.option = self._option

    def _note_option(self, paragraph: str) -> None:
        """It holds for the pros and cons that follow, and for a list right under it."""
        label = wording.plain(paragraph.partition("\n")[0][:_MAX_LEAD_IN_CHARACTERS])
        if is_pros_or_cons(label.partition(":")[0]):
            self._option = self._last_option
        elif names_option(label):
            self._option = self._last_option = label
        else:
            self._option = ""

    def _place(self, block: Block, *, join: bool, lead_in: str = "", kind: Kind | None = None) -> None:
        if join and self._open:
            self._open.blocks.append(block)
        else:
            self._open = Passage([block], lead_in, kind or self._kind, self._option)
            self.passages.append(self._open)

    def _paragraph_before(self) -> str:
        last = self._open.blocks[-1] if self._open else None
        return last.text if last and last.shape is Shape.PROSE else ""

    def _label_above(self) -> str:
        first = self._open.blocks[0].text if self._open else ""
        return wording.plain(first) if wording.is_label(first) else ""

    def _add_list(self, block: Block) -> None:
        items = [item for item in block.parts if not wording.is_blank_item(item.text)]
        if not items:
            return
        paragraph = self._paragraph_before()
        introduced = wording.is_lead_in(paragraph) or wording.points_ahead(paragraph)
        lead_in = wording.plain(wording.last_sentence(paragraph)) if introduced else ""
        kind = wording.kind_of_heading(lead_in) or self._kind
        if _stays_whole(block, items, lead_in, self._heading, kind):
            self._place(block, join=bool(paragraph))
            return
        label = self._label_above()
        if lead_in:
            self._retire_lead_in(paragraph, lead_in)
        context = " > ".join(dict.fromkeys(filter(None, [label, lead_in[-_MAX_LEAD_IN_CHARACTERS:]])))
        self._open = None
        for item in items:
            box_kind = wording.split_checkbox(item.text)[0]
            leans = box_kind is None and wording.continues(item.text)
            self._place(item, join=leans, lead_in=context, kind=box_kind or kind)
        if not wording.is_lead_in(items[-1].text):
            self._open = None  # What follows a list is about all of it, not about its last item.

    def _retire_lead_in(self, paragraph: str, lead_in: str) -> None:
        """A paragraph that only introduces a list lives on as its items' context."""
        if wording.plain(paragraph) == lead_in and len(lead_in) <= _MAX_LEAD_IN_CHARACTERS:
            self.passages[-1].blocks.pop()
            if not self.passages[-1].blocks:
                self.passages.pop()


def _resumes_steps(block: Block, passage: Passage | None) -> bool:
    """Code that is not indented under its step ends the list for the parser, but not for the reader."""
    follows_code = passage is not None and passage.blocks[-1].shape is Shape.CODE
    return follows_code and block.shape is Shape.STEPS and not block.text.startswith(("1.", "1)"))


def _stays_whole(block: Block, items: list[Block], lead_in: str, heading: str, kind: Kind | None) -> bool:
    if block.shape is Shape.TABLE:
        return False
    if any(wording.split_checkbox(item.text)[0] for item in items):
        return kind is None and wording.is_routine(f"{heading} {lead_in}")
    if block.shape is Shape.STEPS:
        return kind is None
    if len(block.text) > _MAX_GROUP_CHARACTERS:
        return False
    # Under "Never:", an item on its own would say the opposite of what was meant.
    if wording.negates(lead_in or heading) and not all(wording.negates(item.text) for item in items):
        return True
    if wording.continues(lead_in):
        return True
    if kind not in (None, Kind.REFERENCE):
        return False
    fragments = sum(wording.is_fragment(item.text) or (bool(lead_in) and item.text[0].islower()) for item in items)
    return fragments * 2 > len(items) or (len(items) == 1 and bool(lead_in))
