"""`engram doctor`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from engram.cli.command import chosen_memory, command, open_memory
from engram.cli.terminal import printed_json, say
from engram.language.shape import counted

if TYPE_CHECKING:
    from engram.doctor.findings import Finding

_COLOURS = {"fault": "red", "warning": "yellow"}


@command()
@click.option("--fix", is_flag=True, help="First mend a damaged store, search index or model.")
@click.option(
    "--erase-secrets",
    is_flag=True,
    help="First erase the secrets that an earlier version stored, from the backups too.",
)
def doctor(fix: bool, erase_secrets: bool) -> None:
    """Check that everything works, and name the fix for what does not.

    It looks at the settings, the store, the model, the resident process, the hooks' spool and each client's wiring.
    The exit code is 1 if there is a fault; warnings leave it at 0.

    --fix rebuilds a damaged store from what can be read of it and from its backups, says what is missing, and keeps
    the damaged file.

    $ engram doctor
    $ engram doctor --fix
    $ engram doctor --json
    """
    from engram.doctor.checks import examine
    from engram.doctor.findings import Level, Subject
    from engram.doctor.fixes import erased_secrets

    subject = Subject(*chosen_memory(), open_memory)
    findings = [*(erased_secrets(subject) if erase_secrets else ()), *examine(subject, fix=fix)]
    if not printed_json(findings):
        _describe(findings)
    if any(finding.level == Level.FAULT for finding in findings):
        raise click.exceptions.Exit(1)


def _describe(findings: list[Finding]) -> None:
    for finding in findings:
        lead = f"{finding.level:<8} {finding.check:<9} "
        colour = _COLOURS.get(finding.level)
        say(finding.message, lead=lead, fg=colour)
        if finding.fix:
            say(f"Fix: {finding.fix}", lead=" " * len(lead))
    levels = [str(finding.level) for finding in findings]
    counts = [counted(levels.count(level), level) for level in _COLOURS if level in levels]
    say(f"\n{' and '.join(counts) or 'All is well'}.", bold=True)
