"""What a user chooses: the pause, and some of the settings file. Both are this machine's, and no token's."""

import tomllib
from collections.abc import MutableMapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from engram.api import Engram
from engram.clients.common import textfile
from engram.core import switch
from engram.core.checks import required_text
from engram.core.credentials import is_server
from engram.core.errors import InvalidInput, NotAllowed, SettingsError
from engram.core.paths import settings_file
from engram.core.settings import Settings
from engram.core.settings_file import fault_in, load_settings, settings_in
from engram.core.times import local_zone_name, zone_named
from engram.runtime import LocalBackend
from engram.web.visit import Done, Notice, Values, Visit, action, page, url


@dataclass(frozen=True)
class Choice:
    name: str
    label: str
    hint: str = ""

    @property
    def table(self) -> str:
        return self.name.partition(".")[0]

    @property
    def key(self) -> str:
        return self.name.partition(".")[2]

    def value_in(self, settings: Settings) -> Any:
        return getattr(getattr(settings, self.table), self.key)


# None of these erases anything, or names a program, an address or a file to write.
_CHOICES = {
    "What is kept": (
        Choice(
            "hooks.never_log",
            "Folders that are never logged",
            "One a line, with all that is under it. ~ is your home, and * stands for any name. What is logged stays.",
        ),
        Choice("capture.enabled", "Learn from what I say", "If not, sessions are logged and wait."),
        Choice("summaries.handoffs", "Note where each session ended", "The next briefing then starts from there."),
    ),
    "What agents are told": (
        Choice("hooks.briefing_tokens", "Tokens in the briefing", "Clients cut off more than 2,500."),
        Choice("hooks.reminders", "Memories at a prompt", "At most so many. 0 is none."),
        Choice("corrections.at_a_tool", "Rules at a tool call", "At most so many. 0 is none."),
    ),
    "Upkeep": (
        Choice("review.per_week", "New questions a week", "In the inbox, apart from agents' requests."),
        Choice(
            "upkeep.archive_days", "Days until a capture is archived", "If it was not used in that time. 0 is never."
        ),
        Choice("backup.every_days", "Days between backups", "0 is only by hand."),
        Choice("user.timezone", "Time zone", "Such as Europe/Berlin. Empty is this machine's."),
    ),
}
_READ_BY_CLIENTS = ("hooks", "user")


@page("settings", "settings.html")
def settings(visit: Visit) -> Values:
    if not visit.memory.caller.holds_store:
        return {}
    try:
        chosen, fault = load_settings(), ""
    except SettingsError as error:
        chosen, fault = Settings(), str(error)
    groups = {
        heading: [(each, value := each.value_in(chosen), _as_typed(value)) for each in choices]
        for heading, choices in _offered(visit.memory).items()
    }
    return {"groups": groups, "fault": fault, "file": settings_file(), "llm": chosen.llm}


@action("pause")
def pause(visit: Visit) -> Done:
    _require_owner(visit)
    try:
        switch.pause() if (pauses := visit.text("to") == "paused") else switch.resume()
    except OSError as error:
        raise InvalidInput(f"Cannot write {error.filename}: {error.strerror}. Mend that and try again.") from None
    return Done(url("settings"), Notice("Paused." if pauses else "Resumed: hooks log and inject again."))


@action("settings")
def save(visit: Visit) -> Done:
    """Only what differs from what the page showed, so that an old tab takes back nothing that was chosen since."""
    _require_owner(visit)
    offered = [each for choices in _offered(visit.memory).values() for each in choices]
    shown = {each: visit.text(f"was.{each.name}") for each in offered if f"was.{each.name}" in visit.fields}
    if not (changed := [each for each in shown if visit.text(each.name).strip() != shown[each].strip()]):
        return Done(url("settings"), Notice("Nothing was changed."))
    try:
        _write({each: (_from_typed(each, visit.text(each.name)), _lines(shown[each])) for each in changed})
    except SettingsError as error:
        raise InvalidInput(f"Nothing was saved. {error}") from None
    return Done(url("settings"), Notice("Saved. Hooks follow at once, and a running server once it is restarted."))


def follow_settings(memory: Engram) -> None:
    """Brings a running `engram ui` up to date with these choices. The settings page tells of a file that is broken."""
    if not memory.caller.holds_store:
        return
    with suppress(SettingsError):
        chosen, now = load_settings(), memory.settings
        for each in (each for choices in _CHOICES.values() for each in choices):
            table = replace(getattr(now, each.table), **{each.key: each.value_in(chosen)})
            now = replace(now, **{each.table: table})
        if now != memory.settings:
            memory.settings = now
            memory.caller = replace(memory.caller, timezone=now.user.timezone or local_zone_name())
            if isinstance(memory.backend, LocalBackend):
                memory.backend.runtime.settings = now


def _require_owner(visit: Visit) -> None:
    if not visit.memory.caller.holds_store:
        raise NotAllowed("A token cannot change the server's settings. Run `engram ui` where your agent works.")


def _offered(memory: Engram) -> dict[str, list[Choice]]:
    """If the store is a server, the rest are chosen there."""
    return {
        heading: [each for each in choices if each.table in _READ_BY_CLIENTS or not is_server(memory.store)]
        for heading, choices in _CHOICES.items()
    }


def _as_typed(value: Any) -> str:
    if isinstance(value, bool):
        return "on" * value
    return "\n".join(value) if isinstance(value, tuple) else str(value).removesuffix(".0")


def _lines(typed: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, typed.split("\n")))))


def _from_typed(choice: Choice, typed: str) -> Any:
    default, value = choice.value_in(Settings()), typed.strip()
    if isinstance(default, bool):
        return bool(value)
    if isinstance(default, tuple):
        return [_folder(each) for each in _lines(value)]
    if isinstance(default, str):
        zone_named(value or "UTC")
        return value
    number: Any = value
    with suppress(ValueError):
        number = int(value) if value.isdecimal() else float(value)
    if wanted := fault_in(choice.name, number):
        raise InvalidInput(f"“{choice.label}” cannot be {value[:20] or 'empty'}. Use {wanted}.")
    return number


def _folder(typed: str) -> str:
    """A line that names no folder would protect nothing, and nobody would notice."""
    if typed[0] in "\"'[" or typed.endswith(","):
        raise InvalidInput(f"{typed[:200]} is not a folder's path. Write one a line, without quotes or commas.")
    return required_text(typed, "folder", 1000)


def _write(changes: dict[Choice, tuple[Any, list[str]]]) -> None:
    """Each change is the value, and for a list the lines that the page showed. Comments and layout stay."""
    load_settings()
    file = textfile.read(settings_file())
    try:
        document = tomlkit.parse(file.text)
        for choice, (value, shown) in changes.items():
            table = document.setdefault(choice.table, tomlkit.table())
            if isinstance(value, list) and choice.key in table:
                _amend(table, choice.key, value, shown)
            else:
                table[choice.key] = value
        settings_in(tomllib.loads(text := tomlkit.dumps(document)))
    except (TOMLKitError, tomllib.TOMLDecodeError):
        raise SettingsError(f"{file.path} is laid out in a way that cannot be changed here. Edit it by hand.") from None
    file.write(text)


def _amend(table: MutableMapping[str, Any], key: str, wanted: list[str], shown: list[str]) -> None:
    """In place, which keeps the comments between the items, and any item that was added since the page was loaded."""
    items = table[key]
    for position in reversed(range(len(items))):
        if items[position].strip() in shown and items[position].strip() not in wanted:
            del items[position]
    items.extend([each for each in wanted if each not in shown and each not in items])
