"""The checks, in the order in which they are reported."""

from collections.abc import Callable, Iterable

from engram.core.credentials import is_server
from engram.core.errors import EngramError
from engram.doctor import client_checks, store_checks
from engram.doctor.findings import Finding, Subject, from_error
from engram.doctor.fixes import FIXES

CHECKS: dict[str, Callable[[Subject], Iterable[Finding]]] = {
    "settings": store_checks.settings,
    "store": store_checks.store,
    "projects": store_checks.projects,
    "disk": store_checks.disk,
    "backups": store_checks.backups,
    "model": store_checks.model,
    "language": store_checks.language,
    "meilisearch": store_checks.meilisearch,
    "llm": store_checks.llm,
    "jobs": store_checks.jobs,
    "resident": client_checks.resident,
    "hooks": client_checks.hooks,
    "spool": client_checks.spool,
    "clients": client_checks.clients,
}


def examine(subject: Subject, *, fix: bool = False) -> list[Finding]:
    """A check that fails is a finding too. One cause that stops several is told once."""
    findings: list[Finding] = []
    mending = FIXES if fix and not is_server(subject.wiring.store) else {}
    for name, check in (*mending.items(), *CHECKS.items()):
        try:
            findings.extend(check(subject))
        except (EngramError, OSError) as error:
            failure = from_error(name, error)
            if all(failure.message != each.message for each in findings):
                findings.append(failure)
    return findings
