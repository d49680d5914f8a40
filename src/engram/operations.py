"""Every operation by name."""

from engram.features import handoffs, stats, tokens
from engram.features import stats as features_stats
from engram.features.backup import health
from engram.features.briefing import boot, reminders, working_memory
from engram.features.exporting import rows as exporting_rows
from engram.features.forgetting import everywhere, screening
from engram.features.forgetting import forget as forgetting_forget
from engram.features.graph import entities, links, neighbours
from engram.features.importing import store as importing_store
from engram.features.items import items as items_items
from engram.features.jobs import table
from engram.features.learning import habits, live, reflection
from engram.features.projects import projects
from engram.features.projects import projects as projects_projects
from engram.features.review import inbox, principles, undo
from engram.features.rules import check, corrections
from engram.features.skills import skills
from engram.features.summaries import digests
from engram.features.sync import store as sync_store
from engram.features.tree import branches
from engram.features.verify import verify
from engram.memories import log, quotes, remember, update
from engram.memories import log as memories_log
from engram.runtime import Operation
from engram.search import index, recall
from engram.search import log as search_log
from engram.search import lookup as search_lookup

# Other processes call these by their names and their arguments' names, so neither may change.
OPERATIONS: dict[str, Operation] = {
    operation.__name__: operation
    for operation in (
        remember.remember,
        recall.recall,
        forgetting_forget.forget,
        everywhere.remains,
        everywhere.erase_text,
        screening.erase_secrets,
        forgetting_forget.archive_many,
        forgetting_forget.forget_many,
        update.update,
        verify.record_findings,
        features_stats.llm_spend,
        features_stats.try_llm,
        habits.habits,
        habits.settle_habit,
        reflection.reflect,
        live.heed,
        live.notices,
        inbox.review,
        inbox.settle,
        inbox.ask_to_undo,
        principles.consolidate,
        principles.add_exception,
        undo.activity,
        undo.undo,
        table.curate,
        table.job_states,
        quotes.quoted_claim,
        quotes.quoted_erasure,
        search_lookup.get,
        search_lookup.history,
        search_lookup.list_memories,
        search_lookup.changes,
        branches.tree,
        links.link,
        links.unlink,
        links.add_alias,
        links.remove_alias,
        neighbours.neighbours,
        entities.list_entities,
        entities.entity_page,
        handoffs.save_handoff,
        handoffs.list_handoffs,
        handoffs.pick_up,
        skills.save_skill,
        skills.install_skills,
        skills.get_skill,
        skills.list_skills,
        log.log,
        memories_log.log_past,
        search_log.search_log,
        search_lookup.latest_turns,
        recall.look,
        search_log.turns_around,
        search_log.logged_sessions,
        boot.boot,
        reminders.remind,
        working_memory.working_memory,
        items_items.put_items,
        items_items.get_item,
        items_items.find_items,
        items_items.item_folders,
        corrections.corrections_for,
        check.check,
        stats.stats,
        digests.summary,
        digests.digests,
        memories_log.mark_session,
        memories_log.marked_sessions,
        importing_store.import_drafts,
        importing_store.imported_files,
        importing_store.logged_events,
        sync_store.snapshot,
        sync_store.take_edit,
        sync_store.take_link,
        sync_store.report_deleted,
        sync_store.withdraw_question,
        sync_store.receive,
        exporting_rows.export_records,
        index.embed_some,
        projects.list_projects,
        projects.merge_projects,
        projects_projects.misplaced,
        projects_projects.mend_projects,
        projects_projects.split_project,
        projects_projects.move_memories,
        health.store_health,
        tokens.create_token,
        tokens.list_tokens,
        tokens.revoke_token,
        health.sync_meilisearch,
        health.meilisearch_state,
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
