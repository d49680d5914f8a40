"""Every operation by name."""

from engram.backend import Operation
from engram.briefing import boot, reminders, stats, working
from engram.curate import llm_spend, review, summaries, undoing
from engram.curate.tree import reading as tree_reading
from engram.features.learning import habits, live, reflection
from engram.features.rules import corrections
from engram.jobs import table as jobs
from engram.recall import (
    checking,
    embedding,
    entity_pages,
    exporting,
    feed,
    item_search,
    log_search,
    lookup,
    memory_search,
    neighbours,
    snapshot,
    transcript,
)
from engram.recall import skills as skill_reading
from engram.write import (
    bulk,
    consolidating,
    everywhere,
    examining,
    forget,
    handoffs,
    importing,
    items,
    linking,
    log,
    mirroring,
    past_turns,
    projects,
    quoting,
    rehoming,
    remember,
    screening,
    sessions,
    syncing,
    tokens,
    update,
    verifying,
)
from engram.write import skills as skill_writing

# Other processes call these by their names and their arguments' names, so neither may change.
OPERATIONS: dict[str, Operation] = {
    operation.__name__: operation
    for operation in (
        remember.remember,
        memory_search.recall,
        forget.forget,
        everywhere.remains,
        everywhere.erase_text,
        screening.erase_secrets,
        bulk.archive_many,
        bulk.forget_many,
        update.update,
        verifying.record_findings,
        llm_spend.llm_spend,
        llm_spend.try_llm,
        habits.habits,
        habits.settle_habit,
        reflection.reflect,
        live.heed,
        live.notices,
        review.review,
        review.settle,
        review.ask_to_undo,
        consolidating.consolidate,
        consolidating.add_exception,
        undoing.activity,
        undoing.undo,
        jobs.curate,
        jobs.job_states,
        quoting.quoted_claim,
        quoting.quoted_erasure,
        lookup.get,
        lookup.history,
        lookup.list_memories,
        feed.changes,
        tree_reading.tree,
        linking.link,
        linking.unlink,
        linking.add_alias,
        linking.remove_alias,
        neighbours.neighbours,
        entity_pages.list_entities,
        entity_pages.entity_page,
        handoffs.save_handoff,
        handoffs.list_handoffs,
        handoffs.pick_up,
        skill_writing.save_skill,
        skill_writing.install_skills,
        skill_reading.get_skill,
        skill_reading.list_skills,
        log.log,
        past_turns.log_past,
        log_search.search_log,
        lookup.latest_turns,
        memory_search.look,
        transcript.turns_around,
        transcript.logged_sessions,
        boot.boot,
        reminders.remind,
        working.working_memory,
        items.put_items,
        item_search.get_item,
        item_search.find_items,
        item_search.item_folders,
        corrections.corrections_for,
        checking.check,
        stats.stats,
        summaries.summary,
        summaries.digests,
        sessions.mark_session,
        sessions.marked_sessions,
        importing.import_drafts,
        importing.imported_files,
        importing.logged_events,
        snapshot.snapshot,
        syncing.take_edit,
        syncing.take_link,
        syncing.report_deleted,
        syncing.withdraw_question,
        syncing.receive,
        exporting.export_records,
        embedding.embed_some,
        projects.list_projects,
        projects.merge_projects,
        rehoming.misplaced,
        rehoming.mend_projects,
        rehoming.split_project,
        rehoming.move_memories,
        examining.store_health,
        tokens.create_token,
        tokens.list_tokens,
        tokens.revoke_token,
        mirroring.sync_meilisearch,
        mirroring.meilisearch_state,
    )
}
# These change nothing, so they may be run twice. Any other operation is taken for a write.
READS = frozenset(
    {"recall", "get", "history", "list_memories", "search_log", "latest_turns", "boot", "remind", "list_projects"}
    | {"neighbours", "list_entities", "entity_page", "list_handoffs", "tree", "llm_spend", "summary", "digests"}
    | {"misplaced", "look", "turns_around", "logged_sessions"}
    | {"job_states", "stats", "get_skill", "list_skills"}
    | {"export_records", "habits", "heed"}
    | {"corrections_for", "check", "snapshot"}
    | {"working_memory", "get_item", "find_items", "item_folders"}
    | {"imported_files", "logged_events", "remains"}
    | {"review", "activity", "quoted_claim", "quoted_erasure", "marked_sessions", "changes"}
)
