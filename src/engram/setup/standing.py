"""What a client's own settings say about Engram, and what they leave for the user to do."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from engram.hooks.events import HOOKS
from engram.setup import commands, parts, textfile
from engram.setup.clients import Client
from engram.setup.documents import Document
from engram.setup.textfile import Malformed

T = TypeVar("T")
_SWITCHES: dict[str, dict[tuple[str, ...], bool]] = {
    "claude": {("disableAllHooks",): True},
    "codex": {("features", "hooks"): False, ("mcp_servers", "engram", "enabled"): False},
    "gemini": {("hooksConfig", "enabled"): False},
}
_ADVICE = {
    "gemini": "Gemini CLI runs hooks and MCP servers only in folders that you have told it to trust.",
    "cursor": "If Cursor does not list the rule, add `--instructions AGENTS.md` in each project.",
    "other": "If that agent speaks MCP, give it `engram mcp` as a stdio server.",
}


def own_memory_setting(client: Client) -> Any:
    return _asked(client, lambda settings: settings.get(*parts.OWN_MEMORY[client.name][0]))


def own_memory_is_on(client: Client) -> bool:
    if client.name not in parts.OWN_MEMORY:
        return False
    setting = own_memory_setting(client)
    return parts.OWN_MEMORY[client.name][1] if setting is None else bool(setting)


def tools_need_approval(client: Client) -> bool:
    return client.name in HOOKS and not _asked(client, lambda settings: parts.tools_are_allowed(client.name, settings))


def hooks_await_approval(client: Client) -> bool:
    """Codex's record of an approval is looked for. Whether its hash still matches, only Codex can tell."""
    if client.name != "codex" or not client.hooks:
        return False
    state = _asked(client, lambda settings: settings.table("hooks", "state"))
    approved = set()
    for key, entry in state.items():
        file, *position = key.rsplit(":", 3)
        is_ours = os.path.realpath(file) == os.path.realpath(client.hooks)
        if is_ours and isinstance(entry, dict) and entry.get("trusted_hash"):
            approved.add(":".join(position).replace("_", ""))
    ours = _asked(
        client,
        lambda hooks: [keys for each in HOOKS["codex"] for keys in parts.our_hooks(hooks, each.event)],
        client.hooks,
    )
    return any(f"{str(event).lower()}:{group}:{number}" not in approved for _, event, group, _, number in ours)


def has_plugin(client: Client) -> bool:
    """Whether Engram's plugin is enabled, from whichever marketplace."""
    plugins = _asked(client, lambda settings: settings.table("enabledPlugins")) if client.name == "claude" else {}
    return any(name.startswith("engram@") and is_on for name, is_on in plugins.items())


def switched_off(client: Client) -> list[str]:
    """The settings by which the client ignores what set-up registered."""
    if not (switches := _SWITCHES.get(client.name)):
        return []
    return _asked(client, lambda given: [".".join(keys) for keys, off in switches.items() if given.get(*keys) is off])


def left_to_the_user(client: Client, *, hooks_changed: bool) -> list[str]:
    steps = [f"{name} in {parts.settings_of(client)} keeps Engram from running." for name in switched_off(client)]
    if client.name == "codex" and (hooks_changed or hooks_await_approval(client)):
        steps.append("Start Codex and approve Engram's hooks with /hooks. Until then it skips them silently.")
    steps += [f"{path} is your own, so Engram's command was not put there." for path in commands.users_own(client)]
    if client.name in _ADVICE:
        steps.append(_ADVICE[client.name])
    if client.name != "codex" and tools_need_approval(client):  # Codex goes by the tools' annotations
        grant = f"`engram setup {client.name} --allow-tools` allows them"
        steps.append(f"{client.title} asks before using Engram's tools, and goes without them headless; {grant}.")
    if own_memory_is_on(client):
        steps.append(f"Its own memory is on too; `engram setup {client.name} --own-memory-off` turns that off.")
    return steps


def _asked(client: Client, question: Callable[[Document], T], path: Path | None = None) -> T:
    path = path or parts.settings_of(client)
    try:
        return question(parts.document_of(client, path, textfile.read(path).text))
    except Malformed as reason:
        raise textfile.unusable(path, reason) from None
