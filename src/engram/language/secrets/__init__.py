"""Removes secrets and private text.

A secret is found by its shape (`formats`), by the name it is given (`names`), or by the words around it (`nearby`).
All three ask `values` whether it looks like one. Hooks import this module on every event, so those load on first use.
"""

from __future__ import annotations

import re

TYPE_CHECKING = False  # Importing `typing` would cost more than the rest of this module.
if TYPE_CHECKING:
    from typing import Any

REDACTED = "[REDACTED]"
PRIVATE_TEXT = "private text"

_PRIVATE_TAG = r"<(/?)(?i:private)(?:\s[^<>]{0,200}+)?(?<!/)>"
# Removing one secret can expose another that was glued to it. The bound keeps hostile input linear, and past it
# whatever is still glued on is removed unread.
_MAX_PASSES = 5
_MOST_REPEATED = 20


def redact(text: str, *, keep_lines: bool = False) -> tuple[str, list[str]]:
    """Return the text without its secrets, and a label for each sort of thing that was removed.

    With `keep_lines`, the line breaks of what was removed stay, so that line numbers still match the source.
    """
    labels: list[str] = []
    for _ in range(_MAX_PASSES):
        public = _without_private(text, keep_lines)
        if public != text:
            labels.append(PRIVATE_TEXT)
        text, found = _without_secrets(public, keep_lines)
        labels += found
        if not found:
            break
    else:
        text = re.sub(rf"{re.escape(REDACTED)}\S++", REDACTED, text)
    return text, list(dict.fromkeys(labels))


def redact_data(value: Any) -> tuple[Any, list[str]]:
    """Redact every string and key in a JSON value. What stands under a key such as "password" goes too."""
    labels: list[str] = []
    return _redact_nested(value, "", labels), list(dict.fromkeys(labels))


def _redact_nested(value: Any, name: str, labels: list[str]) -> Any:
    from engram.language.secrets.names import label_for_field

    if isinstance(value, dict):
        return _redact_object(value, labels)
    if isinstance(value, list | tuple):
        return [_redact_nested(item, name, labels) for item in value]
    if isinstance(value, str):
        value, found = redact(value)
        labels += found
    if isinstance(value, str | int) and (label := label_for_field(name, str(value))):
        labels.append(label)
        return REDACTED
    return value


def _redact_object(entries: dict[Any, Any], labels: list[str]) -> dict[Any, Any]:
    clean: dict[Any, Any] = {}
    called = entries.get("name") or entries.get("key")  # As in {"name": "DB_PASSWORD", "value": ...}.
    for position, (name, value) in enumerate(entries.items(), start=1):
        key = _redact_nested(name, "", labels)
        if key in clean:  # Two keys that were both secrets must not swallow each other's values.
            key = f"{key} {position}"
        clean[key] = _redact_nested(value, str(called if called and name == "value" else name), labels)
    return clean


def _without_private(text: str, keep_lines: bool) -> str:
    if "<" not in text:
        return text
    kept: list[str] = []
    depth = opened = resume = 0
    for tag in _private_tags(text):
        if not tag[1]:
            if depth == 0:
                opened = tag.start()
                kept.append(text[resume:opened])
            depth += 1
        elif depth:
            depth -= 1
            resume = tag.end()
            if keep_lines and depth == 0:
                kept.append("\n" * text.count("\n", opened, resume))
    public = "".join(kept) + ("" if depth else text[resume:])
    # The pieces around a removed span may spell a new tag, which then counts as unclosed.
    spelled = next((tag for tag in _private_tags(public) if not tag[1]), None)
    return public[: spelled.start()] if spelled else public


def _private_tags(text: str) -> list[re.Match[str]]:
    """Without the types and the mentions that nothing closes, such as `Visibility<Private>`."""
    tags = list(re.finditer(_PRIVATE_TAG, text))
    last_closed = max((tag.start() for tag in tags if tag[1]), default=-1)
    return [tag for tag in tags if tag.start() <= last_closed or not _is_code(text, tag)]


def _is_code(text: str, tag: re.Match[str]) -> bool:
    before, after = text[max(tag.start() - 40, 0) : tag.start()], text[tag.end() : tag.end() + 1]
    is_type = re.search(r"(?:\w|::)$" if tag[0][1:3] == "Pr" else r"\b[A-Z]\w*+$", before) and not after.isalnum()
    return bool(is_type) or (before.endswith("`") and after == "`")


def secrets_in(text: str) -> set[str]:
    """The secrets that can be told from ordinary words wherever they are repeated."""
    return _distinct(text, _finds(text))


def without_suspects(text: str) -> str:
    """For what answers a prompt that had a secret, and may repeat it: whatever looks like one goes."""
    from engram.language.secrets.nearby import find_nearby

    for start, end, _ in reversed(list(find_nearby(text, is_wary=True))):
        text = text[:start] + REDACTED + text[end:]
    return text


def _finds(text: str) -> list[tuple[int, int, str]]:
    from engram.language.secrets.formats import find_formats
    from engram.language.secrets.names import find_named
    from engram.language.secrets.nearby import find_nearby

    lowered = text.lower()
    return [*find_formats(text, lowered), *find_named(text, lowered), *find_nearby(text)]


def _distinct(text: str, finds: list[tuple[int, int, str]]) -> set[str]:
    from engram.language.secrets.values import looks_chosen, looks_random

    values = {text[start:end] for start, end, _ in finds}
    return {each for each in values if looks_chosen(each) or looks_random(each)}


def _without_secrets(text: str, keep_lines: bool) -> tuple[str, list[str]]:
    finds = _finds(text)
    for value in sorted(_distinct(text, finds))[:_MOST_REPEATED]:
        finds += [(*again.span(), "secret") for again in re.finditer(rf"(?<![^\W_]){re.escape(value)}", text)]
    finds.sort(key=lambda find: find[0])  # Stable, so of two finds at one place the known format gives the label.
    pieces: list[str] = []
    labels: list[str] = []
    resume = 0
    for start, end, label in finds:
        if start >= resume:
            pieces += [text[resume:start], REDACTED]
            labels.append(label)
        if keep_lines:
            pieces.append("\n" * text.count("\n", max(start, resume), end))
        resume = max(resume, end)
    return "".join(pieces) + text[resume:], labels
