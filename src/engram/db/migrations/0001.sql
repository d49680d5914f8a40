-- The relational schema, shared by the dialects, which fill in {serial} and {blob}.
-- Times are microseconds since 1970, UTC. A project of '' is the global scope.

CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Every write raises its namespace's revision and stamps the rows it touches, so that readers can fetch only
-- what changed. Deleting rows changes the epoch, which tells them to start over.
CREATE TABLE namespaces (name TEXT PRIMARY KEY, revision BIGINT NOT NULL, epoch TEXT NOT NULL);

-- Each agent has its own names and aliases for a project. The namespace '' is for all who hold the store itself.
CREATE TABLE projects (
    namespace TEXT NOT NULL,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (namespace, id),
    UNIQUE (namespace, name)
);
CREATE TABLE project_aliases (
    namespace TEXT NOT NULL,
    alias TEXT NOT NULL,
    project TEXT NOT NULL,
    PRIMARY KEY (namespace, alias, project)
);

-- The namespace is the token's agent. reads and writes are JSON lists of shared namespaces.
CREATE TABLE tokens (
    namespace TEXT NOT NULL,
    id TEXT NOT NULL UNIQUE,
    hash TEXT PRIMARY KEY,
    trust TEXT NOT NULL,
    reads TEXT NOT NULL,
    writes TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

-- Writes that a client may send again. An answer holds ids and outcomes, never text.
CREATE TABLE receipts (
    namespace TEXT NOT NULL,
    id TEXT NOT NULL,
    at BIGINT NOT NULL,
    answer TEXT NOT NULL,
    PRIMARY KEY (namespace, id)
);

-- Short columns come first: a search reads them for every row.
CREATE TABLE memories (
    seq {serial},
    namespace TEXT NOT NULL,
    revision BIGINT NOT NULL,
    project TEXT NOT NULL,
    kind TEXT NOT NULL,
    layer TEXT NOT NULL,
    status TEXT NOT NULL,
    origin TEXT NOT NULL,
    personal INTEGER NOT NULL,
    observed_at BIGINT NOT NULL,
    superseded_at BIGINT,
    recorded_at BIGINT NOT NULL,
    importance DOUBLE PRECISION NOT NULL,
    confidence DOUBLE PRECISION NOT NULL,
    uses BIGINT NOT NULL,
    used_at BIGINT,
    id TEXT NOT NULL UNIQUE,
    superseded_by TEXT,
    author TEXT NOT NULL,
    digest TEXT NOT NULL,
    key TEXT NOT NULL,
    title TEXT NOT NULL,
    source TEXT,
    "trigger" TEXT,
    until TEXT,
    why TEXT,
    data TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE UNIQUE INDEX memories_current_key ON memories (namespace, key, project) WHERE status <> 'superseded';
CREATE INDEX memories_digest ON memories (namespace, digest);
CREATE INDEX memories_revision ON memories (namespace, revision);
CREATE INDEX memories_successor ON memories (superseded_by) WHERE superseded_by IS NOT NULL;
CREATE INDEX memories_by_kind
    ON memories (namespace, kind, importance, observed_at, project, status, origin, personal, layer);
CREATE INDEX memories_by_date ON memories (namespace, observed_at);
CREATE INDEX memories_invariants ON memories (namespace, observed_at) WHERE layer = 'invariant';
CREATE INDEX memories_ending ON memories (namespace) WHERE until IS NOT NULL AND status IN ('open', 'stale');
CREATE INDEX memories_idle ON memories (namespace, (coalesce(used_at, recorded_at)), seq)
    WHERE status IN ('open', 'stale') AND data LIKE '%"captured"%';
CREATE INDEX memories_concerning ON memories (namespace, importance, observed_at) WHERE data LIKE '%"concerns"%';
-- Only a source's start, since PostgreSQL cannot index a long text.
CREATE INDEX memories_by_source ON memories (namespace, (substr(source, 1, 400))) WHERE source IS NOT NULL;
CREATE INDEX memories_triggered ON memories (namespace) WHERE "trigger" IS NOT NULL;

CREATE TABLE turns (
    seq {serial},
    namespace TEXT NOT NULL,
    revision BIGINT NOT NULL,
    project TEXT NOT NULL,
    session TEXT NOT NULL,
    role TEXT NOT NULL,
    speaker TEXT,
    origin TEXT NOT NULL,
    at BIGINT NOT NULL,
    distilled INTEGER NOT NULL DEFAULT 0,
    id TEXT NOT NULL UNIQUE,
    event TEXT,
    ref TEXT,
    text TEXT NOT NULL
);
CREATE UNIQUE INDEX turns_event ON turns (namespace, event) WHERE event IS NOT NULL;
CREATE INDEX turns_undistilled ON turns (namespace, distilled, seq) WHERE distilled = 0;
CREATE INDEX turns_revision ON turns (namespace, revision);
CREATE INDEX turns_session ON turns (namespace, session, seq);
CREATE INDEX turns_by_date ON turns (namespace, role, at);

-- When a session last lost its context, which makes a handoff due. Its project is that of its turns.
CREATE TABLE sessions (
    namespace TEXT NOT NULL,
    session TEXT NOT NULL,
    client TEXT,
    compacted_at BIGINT,
    ended_at BIGINT,
    PRIMARY KEY (namespace, session)
);

-- Typed links. They name the versions that were linked, and are read as links between the latest ones.
CREATE TABLE edges (
    namespace TEXT NOT NULL,
    source TEXT NOT NULL,
    relation TEXT NOT NULL,
    target TEXT NOT NULL,
    PRIMARY KEY (source, relation, target, namespace)
);
CREATE INDEX edges_target ON edges (target);

-- Other names that an agent's user gave to entities. alias and entity are folded names; name is the alias as given.
CREATE TABLE entity_aliases (
    namespace TEXT NOT NULL,
    alias TEXT NOT NULL,
    name TEXT NOT NULL,
    entity TEXT NOT NULL,
    PRIMARY KEY (namespace, alias)
);

-- Keyed hashes of what was forgotten.
CREATE TABLE fingerprints (namespace TEXT NOT NULL, hash TEXT NOT NULL, PRIMARY KEY (namespace, hash));
-- The keys that a namespace's hashes were made with: its own, and those of the stores that it imported from.
CREATE TABLE fingerprint_keys (namespace TEXT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (namespace, key));

-- Questions for the user. inbox_memories names the memories behind each, so that forgetting reaches it.
-- brought_up_at is NULL while an item is held for a later week, and 0 for a request, which is outside the weekly limit.
CREATE TABLE inbox (
    seq {serial},
    namespace TEXT NOT NULL,
    project TEXT NOT NULL,
    id TEXT NOT NULL UNIQUE,
    topic TEXT NOT NULL,
    raised_at BIGINT NOT NULL,
    details TEXT NOT NULL,
    answer TEXT,
    answered_at BIGINT,
    brought_up_at BIGINT
);
CREATE INDEX inbox_brought_up ON inbox (namespace, brought_up_at);
CREATE INDEX inbox_open ON inbox (namespace) WHERE answer IS NULL;
CREATE TABLE inbox_memories (
    namespace TEXT NOT NULL,
    item TEXT NOT NULL,
    position INTEGER NOT NULL,
    memory TEXT NOT NULL,
    PRIMARY KEY (item, position)
);
CREATE INDEX inbox_memories_memory ON inbox_memories (memory);

-- Decisions that can be undone. effects is JSON: the columns, edges and inbox items that each one changed.
CREATE TABLE journal (
    seq {serial},
    namespace TEXT NOT NULL,
    id TEXT NOT NULL UNIQUE,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    reason TEXT NOT NULL,
    undone_at BIGINT,
    effects TEXT NOT NULL
);
CREATE TABLE journal_memories (
    namespace TEXT NOT NULL,
    entry TEXT NOT NULL,
    position INTEGER NOT NULL,
    memory TEXT NOT NULL,
    PRIMARY KEY (entry, position)
);
CREATE INDEX journal_memories_memory ON journal_memories (memory);

-- Where in a later turn the user disagreed with a memory.
CREATE TABLE disputes (
    namespace TEXT NOT NULL,
    memory TEXT NOT NULL,
    turn TEXT NOT NULL,
    at BIGINT NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    PRIMARY KEY (memory, turn)
);
CREATE INDEX disputes_turn ON disputes (turn);

-- The statements with which the user repeated a correction.
CREATE TABLE repeats (namespace TEXT NOT NULL, memory TEXT PRIMARY KEY);

-- The change feed. Positions count up within a namespace. agent and at are filled in as the transaction ends.
CREATE TABLE changes (
    namespace TEXT NOT NULL,
    position BIGINT NOT NULL,
    project TEXT NOT NULL,
    event TEXT NOT NULL,
    memory TEXT NOT NULL,
    agent TEXT,
    at BIGINT,
    PRIMARY KEY (namespace, position)
);
CREATE INDEX changes_by_project ON changes (namespace, project, position);
CREATE INDEX changes_unsigned ON changes (agent) WHERE agent IS NULL;

-- How far into a shared namespace's feed an agent's briefings have told.
CREATE TABLE briefed (
    namespace TEXT NOT NULL,
    shared TEXT NOT NULL,
    project TEXT NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (namespace, shared, project)
);

-- What an agent's last check of one checkout found of the paths and names in a memory, as JSON.
CREATE TABLE anchor_marks (
    namespace TEXT NOT NULL,
    checkout TEXT NOT NULL,
    memory TEXT NOT NULL,
    marks TEXT NOT NULL,
    PRIMARY KEY (namespace, checkout, memory)
);
CREATE INDEX anchor_marks_memory ON anchor_marks (memory);

-- Background jobs. The namespace '' is the whole store's. A worker holds a job until its lease ends.
CREATE TABLE jobs (
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    worker TEXT,
    leased_until BIGINT,
    ran_at BIGINT,
    failures INTEGER NOT NULL,
    failed_at BIGINT,
    error TEXT,
    PRIMARY KEY (namespace, name)
);
CREATE TABLE cursors (
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (namespace, name)
);

-- What the optional LLM has cost. day is a date in UTC.
CREATE TABLE llm_usage (
    namespace TEXT NOT NULL,
    day TEXT NOT NULL,
    purpose TEXT NOT NULL,
    calls BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    PRIMARY KEY (day, namespace, purpose)
);

-- Where each session works, and how far it is summarised. last_turn, summarised and handed are turns' row numbers.
CREATE TABLE session_progress (
    namespace TEXT NOT NULL,
    project TEXT NOT NULL,
    session TEXT NOT NULL,
    worktree TEXT,
    last_turn BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    summarised BIGINT NOT NULL,
    handed BIGINT NOT NULL,
    marked_at BIGINT NOT NULL,
    PRIMARY KEY (namespace, project, session)
);
CREATE INDEX session_progress_waiting ON session_progress (namespace, project) WHERE summarised < last_turn;
CREATE INDEX session_progress_by_date ON session_progress (namespace, last_at);

-- What summaries and digests are made of: the few points that are kept of each day of each session.
CREATE TABLE summary_points (
    seq {serial},
    namespace TEXT NOT NULL,
    project TEXT NOT NULL,
    session TEXT NOT NULL,
    turn TEXT NOT NULL,
    at BIGINT NOT NULL,
    aspect TEXT NOT NULL,
    origin TEXT NOT NULL,
    weight DOUBLE PRECISION NOT NULL,
    by_llm INTEGER NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX summary_points_session ON summary_points (namespace, session, project, at);
CREATE INDEX summary_points_by_date ON summary_points (namespace, project, at);

-- The turns that an automatic handoff, or a proposal made of what recurs, took its words from.
CREATE TABLE derivations (
    namespace TEXT NOT NULL,
    memory TEXT NOT NULL,
    turn TEXT NOT NULL,
    PRIMARY KEY (memory, turn)
);
CREATE INDEX derivations_turn ON derivations (turn);

-- The knowledge tree; store/branches.py explains the columns. centre is the sum of a branch's own vectors.
CREATE TABLE branches (
    namespace TEXT NOT NULL,
    project TEXT NOT NULL,
    id TEXT PRIMARY KEY,
    parent TEXT NOT NULL,
    name TEXT NOT NULL,
    summary TEXT NOT NULL,
    size BIGINT NOT NULL,
    total BIGINT NOT NULL,
    named_at BIGINT NOT NULL,
    held_at BIGINT NOT NULL,
    by_hand INTEGER NOT NULL,
    retired INTEGER NOT NULL,
    changed INTEGER NOT NULL,
    revision BIGINT NOT NULL,
    space TEXT NOT NULL,
    centre {blob}
);
CREATE INDEX branches_scope ON branches (namespace, project, retired);
CREATE INDEX branches_parent ON branches (parent, namespace);
-- by_hand is 0 for the sorting's choice, 1 for an agent's and 2 for the user's.
CREATE TABLE placements (
    namespace TEXT NOT NULL,
    memory TEXT PRIMARY KEY,
    branch TEXT NOT NULL,
    by_hand INTEGER NOT NULL
);
CREATE INDEX placements_branch ON placements (branch, memory);

-- The row numbers of turns that retention deleted, so that readers can drop just those from what they have cached.
CREATE TABLE expired_turns (
    namespace TEXT NOT NULL,
    revision BIGINT NOT NULL,
    item BIGINT NOT NULL,
    PRIMARY KEY (namespace, revision, item)
);

-- Memories that Meilisearch has yet to be told about. Empty unless it is configured.
CREATE TABLE outbox (seq {serial}, namespace TEXT NOT NULL, memory TEXT NOT NULL);

-- What frameworks store, kept as given. path, searched and data are JSON.
CREATE TABLE items (
    seq {serial},
    namespace TEXT NOT NULL,
    collection TEXT NOT NULL,
    path TEXT NOT NULL,
    revision BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    searched TEXT NOT NULL,
    data TEXT NOT NULL,
    UNIQUE (namespace, collection, path)
);

-- Everything below is derived from the rows above, and can be rebuilt.

-- An item without a row here is indexed when it is next searched.
CREATE TABLE items_index (
    item {key},
    namespace TEXT NOT NULL,
    model TEXT NOT NULL,
    terms TEXT NOT NULL,
    vectors {blob} NOT NULL
);

-- The entities that each memory names. entity is the folded name; short is a first name or a path's last part.
CREATE TABLE mentions (
    namespace TEXT NOT NULL,
    item BIGINT NOT NULL,
    entity TEXT NOT NULL,
    name TEXT NOT NULL,
    sort TEXT NOT NULL,
    short TEXT,
    PRIMARY KEY (item, entity)
);
CREATE INDEX mentions_entity ON mentions (entity, namespace, item);
CREATE INDEX mentions_short ON mentions (short, namespace, entity, item) WHERE short IS NOT NULL;

-- A passage is the unit of search: a short text, or a stretch of a long one. model is '' until it is embedded.
CREATE TABLE memories_passages (
    seq {serial},
    namespace TEXT NOT NULL,
    item BIGINT NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    length INTEGER NOT NULL,
    traits INTEGER NOT NULL,
    model TEXT NOT NULL,
    sketch {blob}
);
CREATE INDEX memories_passages_item ON memories_passages (item);
CREATE INDEX memories_passages_model ON memories_passages (model);
CREATE TABLE memories_vectors (passage {key}, namespace TEXT NOT NULL, vector {blob} NOT NULL, tokens {blob} NOT NULL);
CREATE TABLE memories_words (
    namespace TEXT NOT NULL,
    word TEXT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (namespace, word)
);
CREATE INDEX memories_words_revision ON memories_words (namespace, revision, word);

CREATE TABLE turns_passages (
    seq {serial},
    namespace TEXT NOT NULL,
    item BIGINT NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    length INTEGER NOT NULL,
    traits INTEGER NOT NULL,
    model TEXT NOT NULL,
    sketch {blob}
);
CREATE INDEX turns_passages_item ON turns_passages (item);
CREATE INDEX turns_passages_model ON turns_passages (model);
CREATE TABLE turns_vectors (passage {key}, namespace TEXT NOT NULL, vector {blob} NOT NULL, tokens {blob} NOT NULL);
CREATE TABLE turns_words (
    namespace TEXT NOT NULL,
    word TEXT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (namespace, word)
);
CREATE INDEX turns_words_revision ON turns_words (namespace, revision, word);
