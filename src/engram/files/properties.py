"""Reads a note that will be written back, so that nothing in its frontmatter is guessed at or lost."""

import re
from dataclasses import dataclass

from engram.domain.errors import InvalidInput
from engram.files.frontmatter import BLOCK, is_deep, yaml_entries

_NAME = re.compile(r"""(["']?)([^\s:#"'-][^:]*?)\1(?<![ \t])[ \t]*+:(.*)""")
_CONFLICT_START, _CONFLICT_END = re.compile(r"^<{7} ", re.MULTILINE), "\n>>>>>>> "
_LONGEST = 100_000


@dataclass(frozen=True)
class Property:
    name: str
    """In lower case."""
    source: str
    """Its lines, as they were written."""
    place: str

    @property
    def text(self) -> str:
        """Empty if it has no value. A bare line is taken whole, with any `: ` or ` #` that YAML would trip over."""
        written = self._written.strip()
        if written in ("", "null", "~"):
            return ""
        if "\n" not in written and written[0] not in "\"'" and not self._written.lstrip(" \t").startswith("\n"):
            return written
        if not isinstance(value := self._parsed(), str):
            raise InvalidInput(f"{self.place}: {self.name} is not one piece of text. Check its quotes and indentation.")
        return value.strip()

    @property
    def items(self) -> list[str]:
        value = self._parsed() if self._written.strip() else []
        if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
            raise InvalidInput(f"{self.place}: {self.name} is not a list of texts. Put each in quotes, after a dash.")
        return value

    def _parsed(self) -> object:
        is_bracketed = self._written.lstrip().startswith(("[", "{"))
        if len(self.source) >= _LONGEST or (is_bracketed and is_deep(self._written)):
            return None
        return yaml_entries(f"value: {self._written}\n").get("value")

    @property
    def _written(self) -> str:
        lines = self.source.partition(":")[2].split("\n")
        is_block = lines[0].strip().startswith(("|", ">"))
        return "\n".join([lines[0], *(each for each in lines[1:] if is_block or not each.startswith("#"))])


@dataclass(frozen=True)
class Note:
    properties: dict[str, Property]
    comments: list[str]
    body: str
    has_frontmatter: bool = True

    def text(self, name: str) -> str:
        return self.properties[name].text if name in self.properties else ""


def read_note(text: str, file: str) -> Note:
    if (found := _CONFLICT_START.search(text)) and _CONFLICT_END in text[found.end() :]:
        number = text.count("\n", 0, found.start()) + 1
        raise InvalidInput(f"{file}:{number}: a merge conflict is not resolved. Choose one side, and sync again.")
    if not (block := BLOCK.match(text)):
        if text.lstrip().startswith("---"):
            raise InvalidInput(f"{file}:1: the frontmatter does not end. Put a line with --- after it.")
        return Note({}, [], text.strip(), has_frontmatter=False)
    entries: dict[str, tuple[int, list[str]]] = {}
    comments: list[str] = []
    lines: list[str] = []
    for number, line in enumerate(block[1].split("\n"), text.count("\n", 0, block.start(1)) + 1):
        if not line[:1].isspace() and (entry := _NAME.fullmatch(line)):
            if (name := entry[2].lower()) in entries:
                raise InvalidInput(f"{file}:{number}: {name} is given twice. Remove one.")
            entries[name] = (number, lines := [line])
        elif line.startswith("#"):
            comments.append(line)
        elif lines and (not line or line[0] in " \t-"):
            lines.append(line)
        elif line.strip():
            raise InvalidInput(f"{file}:{number}: this line of the frontmatter is not `name: value`. Fix or remove it.")
    properties = {
        name: Property(name, "\n".join(its).rstrip(), f"{file}:{number}") for name, (number, its) in entries.items()
    }
    return Note(properties, comments, text[block.end() :].strip())
