"""Modules that are imported when first used, so that a command pays only for what it runs."""

from importlib import import_module
from typing import Any


class LazyModule:
    """Unlike the standard library's `LazyLoader`, it is safe when threads race for the first use."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)
