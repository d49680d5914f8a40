"""The checks of the resident, the hooks, and each client's files against what set-up would write. No client is run."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from engram import __version__
from engram.clients.common import textfile
from engram.clients.common.parts import Install
from engram.clients.protocol import OTHER, Client
from engram.core import switch
from engram.core.errors import EngramError, SettingsError
from engram.core.installation import quoted
from engram.doctor.findings import Finding, Level, Subject, from_error
from engram.hooks import faults
from engram.hooks.events import Spool
from engram.remote.resident import silent_pid, status
from engram.remote.resident_link import is_allowed
from engram.setup import block, changes, commands, ledger
from engram.setup.plans import known_clients, parts_of

_RECENT_SECONDS = 86_400
_MOST_FAULTS = 5


def resident(subject: Subject) -> Iterator[Finding]:
    running = status(subject.wiring.store)
    if not running and (pid := silent_pid(subject.wiring.store)):
        fix = f"End it, as with `kill -9 {pid}`; nothing is lost, and another starts on demand."
        yield Finding("resident", Level.FAULT, f"Process {pid} does not answer, which slows every hook.", fix)
    elif not running:
        why = "it starts on demand" if is_allowed() else "ENGRAM_RESIDENT=0 keeps it from starting"
        yield Finding("resident", Level.OK, f"Not running; {why}.")
    elif running.version != __version__:
        message = f"It runs version {running.version}, and this is {__version__}."
        yield Finding("resident", Level.WARNING, message, "Run `engram stop`.")
    else:
        yield Finding(
            "resident", Level.OK, f"Running as process {running.pid} since {_local(running.started_at.timestamp())}."
        )


def hooks(subject: Subject) -> Iterator[Finding]:
    found = []
    if paused_at := _written_at(switch.pause_file()):
        found.append(Finding("hooks", Level.WARNING, f"Paused since {paused_at}.", "Run `engram resume`."))
    if switch.is_off_by_variable():
        found.append(Finding("hooks", Level.WARNING, "Turned off by ENGRAM_OFF.", "Unset that variable."))
    recent = {(each.source, each.message): each for each in faults.latest() if time.time() - each.at < _RECENT_SECONDS}
    for fault in list(recent.values())[-_MOST_FAULTS:]:
        found.append(Finding("hooks", Level.WARNING, f"{_local(fault.at)}, {fault.source}: {fault.message}"))
    yield from found or [Finding("hooks", Level.OK, "Not paused, and no faults in the last day.")]


def spool(subject: Subject) -> Iterator[Finding]:
    events = Spool(subject.wiring.store)
    if (waiting := events.waiting()) and (since := _written_at(waiting[0])):
        message = f"Events waiting for the store since {since}: {len(waiting):,}."
        fix = f"Mend any fault of the store; the next prompt then stores them. They are in {events.folder}"
        yield Finding("spool", Level.WARNING, message, fix)
    else:
        yield Finding("spool", Level.OK, "Nothing is waiting.")


def clients(subject: Subject) -> Iterator[Finding]:
    if not (found := known_clients()):
        yield Finding("clients", Level.OK, "Found no coding client.")
    installs = ledger.load().installs
    for client in found:
        try:
            troubles = list(_troubles(subject, client, installs))
        except SettingsError as error:
            troubles = [from_error(client.name, error)]
        yield from troubles or [Finding(client.name, Level.OK, f"{_title(client)} is set up.")]


def _troubles(subject: Subject, client: Client, installs: dict[str, Install]) -> Iterator[Finding]:
    name, title = client.name, _title(client)
    named = f"--instructions {quoted(str(client.instructions))}" if name == OTHER else name
    again = f"Run `engram setup {named}`."
    if not (install := installs.get(client.key)):
        # This raises for a file that set-up could not change.
        changes.adding(parts_of(client, Install(name, str(client.instructions), subject.wiring), ""))
        if client.has_plugin():
            yield Finding(name, Level.OK, f"{title} has Engram's plugin.")
        else:
            yield Finding(name, Level.WARNING, f"{title} is not set up for this Engram.", again)
        return
    if client.parts(install) and not os.access(program := install.wiring.program[0], os.X_OK):
        yield Finding(name, Level.FAULT, f"{title} runs {program}, which is gone or cannot be run.", again)
    if install.wiring.owner != subject.wiring.owner:
        message = f"{title} uses agent {install.wiring.agent} in {install.wiring.store}, unlike this shell."
        yield Finding(name, Level.WARNING, message, f"If that is not what you want, run `engram setup {named}`.")
    # The user may have taken back what was optional.
    needed = replace(install, instructions=str(client.instructions), allowed_tools=False, own_memory_off=False)
    due = changes.adding(parts_of(client, needed, _block(subject, client, needed, installs)))
    if any(commands.PART in change.parts for change in due):
        yield Finding(name, Level.WARNING, f"The slash commands of {title} are missing or out of date.", again)
    for change in (each for each in due if commands.PART not in each.parts):
        is_stale = change.file.path == client.instructions and (client.writes_its_instructions or not change.is_first)
        message = f"Missing or out of date in {change.file.path}: {', '.join(change.parts)}."
        yield Finding(name, Level.WARNING if is_stale else Level.FAULT, message, again)
    for each in client.obstacles():
        yield Finding(name, Level.FAULT if each.is_fault else Level.WARNING, each.message, each.fix)


def _block(subject: Subject, client: Client, install: Install, installs: dict[str, Install]) -> str:
    """What the block should say. Where its memory is out of reach, whatever it says now will do."""
    if install.wiring.store == subject.wiring.store:
        with suppress(EngramError):  # the check of the store has told of it
            return block.block_for(subject.memory, install, list(installs.values()))
    return block.block_in(textfile.read(client.instructions).text) or block.block_for(None, install, [])


def _title(client: Client) -> str:
    return str(client.instructions) if client.name == OTHER else client.title


def _written_at(path: str) -> str:
    """Empty if there is no such file."""
    with suppress(OSError):
        return _local(Path(path).stat().st_mtime)
    return ""


def _local(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
