"""The checks, in the order in which they are reported."""

from collections.abc import Callable, Iterable

from engram.agents.doctor import client_checks, hook_checks, store_checks
from engram.agents.doctor.findings import Finding, Subject, from_error
from engram.domain.errors import EngramError

CHECKS: dict[str, Callable[[Subject], Iterable[Finding]]] = {
    "settings": store_checks.settings,
    "store": store_checks.store,
    "model": store_checks.model,
    "meilisearch": store_checks.meilisearch,
    "llm": store_checks.llm,
    "jobs": store_checks.jobs,
    "resident": hook_checks.resident,
    "hooks": hook_checks.hooks,
    "spool": hook_checks.spool,
    "clients": client_checks.clients,
}


def examine(subject: Subject) -> list[Finding]:
    """A check that fails is a finding too. One cause that stops several is told once."""
    findings: list[Finding] = []
    for name, check in CHECKS.items():
        try:
            findings.extend(check(subject))
        except (EngramError, OSError) as error:
            failure = from_error(name, error)
            if all(failure.message != each.message for each in findings):
                findings.append(failure)
    return findings
