"""The resident, the off switch, the faults that hooks kept to themselves, and the spool."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from engram import __version__
from engram.core.times import system_clock
from engram.doctor.findings import Finding, Level, Subject
from engram.hooks.health import hook_health
from engram.remote.resident import silent_pid, status
from engram.remote.resident_link import is_allowed

_RECENT = timedelta(days=1)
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
        yield Finding("resident", Level.OK, f"Running as process {running.pid} since {_local(running.started_at)}.")


def hooks(subject: Subject) -> Iterator[Finding]:
    health = hook_health(subject.wiring.store)
    if health.paused_at:
        yield Finding("hooks", Level.WARNING, f"Paused since {_local(health.paused_at)}.", "Run `engram resume`.")
    if health.off_by_variable:
        yield Finding("hooks", Level.WARNING, "Turned off by ENGRAM_OFF.", "Unset that variable.")
    recent = {(each.source, each.message): each for each in health.faults if system_clock() - each.at < _RECENT}
    for fault in list(recent.values())[-_MOST_FAULTS:]:
        yield Finding("hooks", Level.WARNING, f"{_local(fault.at)}, {fault.source}: {fault.message}")
    if not (health.paused_at or health.off_by_variable or recent):
        yield Finding("hooks", Level.OK, "Not paused, and no faults in the last day.")


def spool(subject: Subject) -> Iterator[Finding]:
    health = hook_health(subject.wiring.store)
    if health.oldest_spooled_at:
        message = f"Events waiting for the store since {_local(health.oldest_spooled_at)}: {health.spooled:,}."
        fix = f"Mend any fault of the store; the next prompt then stores them. They are in {health.spool_folder}"
        yield Finding("spool", Level.WARNING, message, fix)
    else:
        yield Finding("spool", Level.OK, "Nothing is waiting.")


def _local(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"
