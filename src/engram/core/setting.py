"""How a setting is declared."""

from dataclasses import field
from typing import Any, TypeVar

T = TypeVar("T")


def setting(default: T, meaning: str, **limits: Any) -> T:
    """Numbers may not be negative unless `least` says so; `most` and `choices` narrow a value further."""
    metadata = {"meaning": meaning, **limits}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)  # type: ignore[return-value]
    return field(default=default, metadata=metadata)
