"""Splitting a project, and moving what is misplaced. Memories keep their ids and history, and nothing is erased."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby

from engram.core.checkouts import folder_in
from engram.core.checks import checked_list
from engram.core.errors import InvalidInput
from engram.core.kinds import Kind, Layer
from engram.core.records import Memory
from engram.core.requests import Names
from engram.db import inbox, journal, memories, projects
from engram.db.database import WHOLE_STORE, Connection, new_id
from engram.db.journal import Effects, Shift
from engram.db.projects import Identity
from engram.db.schema import shared_tables
from engram.db.view import GLOBAL, View, Where, new_epoch, next_revision
from engram.features.projects.misplaced import Clone, Survey
from engram.features.projects.projects import merge, move_rows
from engram.handle import Handle
from engram.memories.scope import kind_of
from engram.runtime import Context, operation
from engram.search.lookup import named


@dataclass(frozen=True, kw_only=True)
class Rehomed:
    """One step in putting projects right."""

    action: str
    """`moved` out of the global scope, `split` off from `source`, or `merged`."""
    source: str | None
    target: str | None
    """None if nothing shows where they belong, and the caller is in no project. They stay as they are."""
    memories: list[Memory] = field(default_factory=list)
    sessions: int = 0
    entries: list[str] = field(default_factory=list)
    """For `undo`."""


def mend(memory: Handle, *, dry_run: bool = False) -> list[Rehomed]:
    """Move what is global by a guess into its project, and split the projects that are several repositories."""
    return memory.run(misplaced if dry_run else mend_projects)


@operation(reads=True)
def misplaced(ctx: Context) -> list[Rehomed]:
    """What `mend_projects` would do. It writes nothing, so a read-only store can be examined."""
    ctx.caller.require_store("Examining the projects")
    with ctx.read() as (db, view):
        survey = Survey(db, ctx.caller)
        names = ({view.project: ctx.caller.project.name} if ctx.caller.project else {}) | survey.names
        due = []
        for old, leaving in survey.joined():
            going = list(survey.written_in(old, leaving))
            due.append(Rehomed(action="split", source=names[old], target=leaving[0].ref.name, memories=going))
        due += [Rehomed(action="merged", source=names[old], target=names[new]) for old, new in survey.cut_off()]
        for home, some, logs in _narrowings(survey, view.project):
            due.append(Rehomed(action="moved", source=None, target=names.get(home), memories=some, sessions=len(logs)))
        return due


@operation()
def mend_projects(ctx: Context) -> list[Rehomed]:
    ctx.caller.require_store("Mending projects")
    done = []
    with ctx.write(shared=[WHOLE_STORE]) as (db, _):
        for old, leaving in list((survey := Survey(db, ctx.caller)).joined()):
            done.append(_split(ctx, db, survey, old, leaving, []))
        for old, new in list((survey := Survey(db, ctx.caller)).cut_off()):
            # Its folders lead there anyway, and a library's remote must not lead other checkouts there too.
            db.run("DELETE FROM project_aliases WHERE project = ?", [old])
            merge(db, old, new, survey.names[old])
            db.run("DELETE FROM project_aliases WHERE project = ? AND alias = ?", [new, f"name:{survey.names[old]}"])
            done.append(Rehomed(action="merged", source=survey.names[old], target=survey.names[new]))
        survey = Survey(db, ctx.caller)
        here = projects.find(db, ctx.caller, ctx.caller.project) if ctx.caller.project else GLOBAL
        for home, some, sessions in _narrowings(survey, here):
            _move_sessions(db, sessions, GLOBAL, home)
            entries = rehome(ctx, db, some, GLOBAL, home) if home else []
            moved = Rehomed(action="moved", source=None, target=survey.names.get(home), sessions=len(sessions))
            done.append(replace(moved, memories=[memories.reread(db, each) for each in some], entries=entries))
    return done


@operation()
def split_project(ctx: Context, taking: Names = ()) -> Rehomed:
    """Make this checkout a project of its own, with its sessions, their memories, and those named in `taking`."""
    ctx.caller.require_store("Splitting a project")
    ref = ctx.caller.project
    if not ref or not (folder := next(filter(None, map(folder_in, ref.aliases)), None)):
        raise InvalidInput("A split takes one checkout out of its project. Run it in that checkout, without --project.")
    with ctx.write(shared=[WHOLE_STORE]) as (db, view):
        survey, own = Survey(db, ctx.caller), Clone(folder, ref)
        if not survey.identity(view.project).paths - own.identity.paths:
            raise InvalidInput(
                f"{survey.names[view.project]} is known from no other checkout, so there is nothing to split."
                " `engram project move` moves memories."
            )
        kin = (some for old, some in survey.joined() if old == view.project and own in some)
        chosen = _latest(db, view, taking)
        if stranger := next((it for it in chosen if project_of(db, it) != view.project), None):
            raise InvalidInput(f"{stranger.id} is not in this project. Leave it out.")
        return _split(ctx, db, survey, view.project, next(kin, [own]), chosen)


@operation()
def move_memories(ctx: Context, names: Names) -> list[Memory]:
    """Bring memories into this project, from another or from the global scope. `undo` takes it back."""
    ctx.caller.require_store("Moving memories between projects")
    if not ctx.caller.project:
        raise InvalidInput("There is no project here to move them to. Run this inside it, or name it with --project.")
    with ctx.write(shared=[WHOLE_STORE]) as (db, view):
        latest = _latest(db, view, names)
        if invariant := next((each for each in latest if each.layer is Layer.INVARIANT), None):
            raise InvalidInput(
                f"{invariant.id} is an invariant, which holds everywhere. Give it the layer 'long' first."
            )
        for old, some in groupby(latest, lambda each: project_of(db, each)):
            if old != view.project:
                rehome(ctx, db, list(some), old, view.project)
        return [memories.reread(db, each) for each in latest]


def _latest(db: Connection, view: View, names: Names) -> list[Memory]:
    found = (memories.latest_version(db, named(db, view, each)) for each in checked_list(names, "memories"))
    return list({each.id: each for each in found}.values())


def _narrowings(survey: Survey, here: str) -> list[tuple[str, list[Memory], list[tuple[str, str]]]]:
    """For each project, the global memories and sessions that belong in it. What shows no project goes `here`."""
    strays, sessions = defaultdict(list), defaultdict(list)
    for memory, home in survey.strays():
        strays[home or here].append(memory)
    for session, home in survey.untold_sessions().items():
        sessions[home].append(session)
    return [(home, strays[home], sessions[home]) for home in sorted({*strays, *sessions})]


def _split(
    ctx: Context, db: Connection, survey: Survey, old: str, leaving: list[Clone], chosen: list[Memory]
) -> Rehomed:
    going = list({each.id: each for each in (*survey.written_in(old, leaving), *chosen)}.values())
    ours, known, ref = Identity(it for each in leaving for it in each.ref.aliases), survey.identity(old), leaving[0].ref
    staying = [each.identity for each in survey.clones(old) if each not in leaving]
    is_unseen = len(staying) + len(leaving) < len(known.paths) and known.remotes <= ours.remotes
    keeps_remote = is_unseen or any(ours.remotes & each.remotes for each in staying)
    own = {*ours.aliases, *(f"first:{each}" for each in leaving[0].identity.births)}
    registers = db.column("SELECT namespace FROM projects WHERE id = ? ORDER BY namespace", [old])
    new, kept = projects.free_id(db, registers, ref), ("root:", "remote:") if keeps_remote else ("root:",)
    for register in registers:
        if register == projects.COMMON or ours.paths & Identity(projects.aliases_of(db, register, old)).paths:
            projects.drop_aliases(db, register, old, [each for each in own if not each.startswith(kept)])
            projects.add(db, register, new, ref.name, tuple(sorted(own)))
    worktrees = {name for each in leaving for name in each.worktrees}
    rows = db.rows("SELECT namespace, session, worktree FROM session_progress WHERE project = ?", [old])
    _move_sessions(db, sessions := [(row[0], row[1]) for row in rows if row[2] in worktrees], old, new)
    entries = rehome(ctx, db, going, old, new)
    return Rehomed(
        action="split",
        source=survey.names[old],
        target=projects.name_of(db, projects.COMMON, new),
        memories=[memories.reread(db, each) for each in going],
        sessions=len(sessions),
        entries=entries,
    )


def rehome(ctx: Context, db: Connection, going: list[Memory], old: str, new: str) -> list[str]:
    """With their earlier versions. Returns the journal's entries, one for each namespace."""
    names = (projects.name_of(db, register, new) for register in projects.registers_of(ctx.caller))
    entries, name = [], next(filter(None, names), new)
    for namespace, group in groupby(sorted(going, key=lambda each: each.namespace), lambda each: each.namespace):
        some, effects, revision = list(group), Effects(), next_revision(db, namespace)
        for memory in some:
            if new != GLOBAL:
                projects.add(db, memory.author, new, name, ())  # a memory shows the name that its author knows
            is_thing = old == GLOBAL and memory.kind is Kind.PERSON and kind_of(memory.text) is Kind.FACT
            fields = {"kind": Kind.FACT} if is_thing else {}
            home = Where(f"m.namespace = ? AND m.project = ? AND {memories.LATEST}", (namespace, new))
            is_taken = memories.count(db, home.also("m.key = ?", memory.key))
            earlier = [each for each in memories.earlier_versions(db, memory) if project_of(db, each) == old]
            for version in (memory, *earlier):
                key = {"key": f"{memory.key}-{new_id(4)}"} if is_taken and version is memory else {}
                memories.change(db, version, revision, project=new, **fields, **key)
                before = {"project": old, **memories.state(version, fields)}
                effects.memories[version.id] = Shift(before, memories.state(version, ["status"]))
            inbox.move_about(db, memory.id, new)
        reason = "it holds in every project" if new == GLOBAL else "it belongs to this project"
        entries.append(
            journal.add(db, some, effects, at=ctx.now, actor=namespace, action=journal.REHOMED, reason=reason)
        )
    return entries


def _move_sessions(db: Connection, sessions: Iterable[tuple[str, str]], old: str, new: str) -> None:
    for namespace, session in sessions:
        next_revision(db, namespace)
        new_epoch(db, namespace)
        projects.add(db, namespace, new, projects.name_of(db, projects.COMMON, new) or new, ())
        which = Where("project = ? AND namespace = ? AND session = ?", (old, namespace, session))
        for table in shared_tables().values():
            if {"project", "session"} <= set(table.columns):
                move_rows(db, table, which, new)


def project_of(db: Connection, memory: Memory) -> str:
    return str(db.value("SELECT project FROM memories WHERE id = ?", [memory.id]))
