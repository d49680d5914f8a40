"""Removes secrets from a request before it leaves this machine, and says so in the result."""

from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from typing import Any

from engram.domain.checks import ANY_SIZE, checked_data
from engram.domain.records import Memory, fields_of
from engram.text.secrets import redact, redact_data

_ALL_PRIVATE = "<private></private>"  # so that the server answers as it would have to the text itself


class Outgoing:
    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._labels: list[str] = []
        self._by_item: list[list[str]] = []
        self.arguments = {name: self._argument(value) for name, value in arguments.items()}

    def labelled(self, result: Any) -> Any:
        """The result, with what was removed here added to its `redacted`. A batch's results follow its items."""
        if not self._labels:
            return result
        if isinstance(result, list) and len(result) == len(self._by_item):
            return [_with_labels(each, labels) for each, labels in zip(result, self._by_item, strict=True)]
        return _with_labels(result, self._labels)

    def _argument(self, value: Any) -> Any:
        if not (isinstance(value, list) and all(map(is_dataclass, value))):
            return self._clean(value)
        items = []
        for item in value:
            start = len(self._labels)
            items.append(self._clean(item))
            self._by_item.append(self._labels[start:])
        return items

    def _clean(self, value: Any, name: str = "") -> Any:
        if isinstance(value, Memory):
            return value.id
        if name == "data" and isinstance(value, dict):
            data, labels = redact_data(checked_data(value, ANY_SIZE))
            self._labels += labels
            return data
        if isinstance(value, str):
            text, labels = redact(value)
            self._labels += labels
            return _ALL_PRIVATE if labels and not text.strip() else text
        if isinstance(value, list | tuple):
            return [self._clean(each) for each in value]
        if is_dataclass(value) or isinstance(value, Mapping):
            fields = value if isinstance(value, Mapping) else fields_of(value)
            return {key: self._clean(each, key) for key, each in fields.items()}
        return value


def _with_labels(record: Any, labels: list[str]) -> Any:
    if not hasattr(record, "redacted"):
        return record
    return replace(record, redacted=type(record.redacted)(dict.fromkeys([*labels, *record.redacted])))
