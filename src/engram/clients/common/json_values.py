"""Reading JSON that a client wrote, which may have any shape: a value of the wrong type reads as empty."""

import json
from typing import Any

from engram.core import limits

Record = dict[str, Any]
_LONGEST_NAME = 200


def name_in(value: object) -> str:
    """The start of an id or a time. Many steps may share one, and each would pay for its length."""
    return value[:_LONGEST_NAME] if isinstance(value, str) else ""


def object_in(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def objects_in(value: object) -> list[Record]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def string_in(value: object) -> str:
    return value if isinstance(value, str) else ""


def texts_in(content: object, levels: int = limits.DATA_LEVELS) -> list[str]:
    """Of a message's content, which is a string, a block, or a list of either. A model's thoughts are left out."""
    if isinstance(content, list) and levels:
        return [text for block in content for text in texts_in(block, levels - 1)]
    if isinstance(content, dict):
        content = None if content.get("thought") else content.get("text")
    return [content] if isinstance(content, str) and content else []


def parsed(written: object) -> Record:
    """The object that a text spells in JSON, if it does."""
    try:
        return object_in(json.loads(written) if isinstance(written, str) else written)
    except (ValueError, RecursionError):
        return {}
