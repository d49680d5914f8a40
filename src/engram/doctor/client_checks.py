"""Each client's wiring, compared with what set-up would write. No client is run."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace

from engram.core.errors import EngramError, SettingsError
from engram.doctor.findings import Finding, Level, Subject, from_error
from engram.setup import block_text, changes, commands, ledger, parts, standing, textfile
from engram.setup.blocks import block_for
from engram.setup.clients import OTHER, Client
from engram.setup.ledger import Install
from engram.setup.plans import known_clients


def clients(subject: Subject) -> Iterator[Finding]:
    if not (found := known_clients()):
        yield Finding("clients", Level.OK, "Found no coding client.")
    installs = ledger.load().installs
    for client in found:
        try:
            faults = list(_faults(subject, client, installs))
        except SettingsError as error:
            faults = [from_error(client.name, error)]
        yield from faults or [Finding(client.name, Level.OK, f"{_title(client)} is set up.")]


def _faults(subject: Subject, client: Client, installs: dict[str, Install]) -> Iterator[Finding]:
    name, title = client.name, _title(client)
    named = f"--instructions {shlex.quote(str(client.instructions))}" if name == OTHER else name
    again = f"Run `engram setup {named}`."
    if not (install := installs.get(client.key)):
        changes.adding(parts.parts_of(client, Install(name, str(client.instructions), subject.wiring), ""))
        if standing.has_plugin(client):
            yield Finding(name, Level.OK, f"{title} has Engram's plugin.")
        else:
            yield Finding(name, Level.WARNING, f"{title} is not set up for this Engram.", again)
        return
    if client.servers and not os.access(program := install.wiring.program[0], os.X_OK):
        yield Finding(name, Level.FAULT, f"{title} runs {program}, which is gone or cannot be run.", again)
    if install.wiring.owner != subject.wiring.owner:
        message = f"{title} uses agent {install.wiring.agent} in {install.wiring.store}, unlike this shell."
        yield Finding(name, Level.WARNING, message, f"If that is not what you want, run `engram setup {named}`.")
    # The user may have taken back what was optional.
    needed = replace(install, instructions=str(client.instructions), allowed_tools=False, own_memory_off=False)
    due = changes.adding(parts.parts_of(client, needed, _block(subject, client, needed, installs)))
    if any(commands.PART in change.parts for change in due):
        yield Finding(name, Level.WARNING, f"The slash commands of {title} are missing or out of date.", again)
    for change in (each for each in due if commands.PART not in each.parts):
        is_stale = change.file.path == client.instructions and not change.is_first
        message = f"Missing or out of date in {change.file.path}: {', '.join(change.parts)}."
        yield Finding(name, Level.WARNING if is_stale else Level.FAULT, message, again)
    for setting in standing.switched_off(client):
        fix = f"Take it out of {parts.settings_of(client)}"
        yield Finding(name, Level.FAULT, f"The setting {setting} keeps Engram from running in {title}.", fix)
    if standing.hooks_await_approval(client):
        message = "Codex skips Engram's hooks until you approve them."
        yield Finding(name, Level.WARNING, message, "Start Codex and approve them with /hooks.")


def _block(subject: Subject, client: Client, install: Install, installs: dict[str, Install]) -> str:
    """What the block should say. Where its memory is out of reach, whatever it says now will do."""
    present = block_text.block_in(textfile.read(client.instructions).text)
    if install.wiring.store != subject.wiring.store:
        return present or block_for(None, install, [])
    try:
        return block_for(subject.memory, install, list(installs.values()))
    except EngramError:  # the check of the store has told of it
        return present or block_for(None, install, [])


def _title(client: Client) -> str:
    return str(client.instructions) if client.name == OTHER else client.title
