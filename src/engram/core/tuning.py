"""The settings that are weights and thresholds, which few people change."""

from dataclasses import dataclass

from engram.core.setting import setting


@dataclass(frozen=True)
class SearchSettings:
    passage_chars: int = setting(800, "Longer texts are indexed in passages of at most this size.", least=100)
    excerpt_chars: int = setting(400, "About how much of a long text a hit shows.", least=40)
    query_chars: int = setting(2000, "Of a longer query, the start and the end are used.", least=20)
    query_words: int = setting(48, "Of a query with more words, the rarest are used.", least=1)
    nearest: int = setting(400, "How many passages the search by meaning proposes.", least=1)
    exact_up_to: int = setting(1_000_000, "With more passages than this to search, PostgreSQL's HNSW index is used.")
    typo_credit: float = setting(0.9, "What a word counts for when matched by near spelling. 0: off.", most=1)
    part_credit: float = setting(0.5, "What an identifier counts for when only its parts match.", most=1)
    expansion_credit: float = setting(0.8, "What a longer form of a short query's word counts for. 0: off.", most=1)
    vague_words: int = setting(3, "A query with at most this many telling words is expanded.")
    weak_word: float = setting(0.15, 'The weight of words such as "thing" and "know".', most=1)


@dataclass(frozen=True)
class RecallSettings:
    shortlist: int = setting(32, "How many passages are compared with the query word by word.", least=1)
    late: float = setting(0.5, "Weight of the word-by-word comparison.")
    opening: float = setting(0.28, "Weight of the same with the title and first words only.")
    meaning: float = setting(0.13, "Weight of the sentence vectors' similarity.")
    keywords: float = setting(0.09, "Weight of BM25.")
    rough_keywords: float = setting(0.6, "Weight of BM25 against meaning when the shortlist is drawn up.")
    kind_credit: float = setting(0.7, 'What "decided" counts for in a decision that lacks the word.', most=1)
    min_evidence: float = setting(0.66, "With less evidence than this, recall in a small store returns nothing.")
    chance: float = setting(0.097, "How much that bar rises whenever the store grows by a factor of e.")
    min_share: float = setting(0.6, "Hits with less than this share of the best one's relevance are left out.", most=1)
    date: float = setting(0.25, "The boost for a memory from the period that the query names.")
    importance: float = setting(0.03, "The largest boost for importance, as a share of relevance.", most=0.2)
    confidence: float = setting(0.02, "The largest boost for confidence.", most=0.2)
    recency: float = setting(0.02, "The largest boost for being recent.", most=0.2)
    newer: float = setting(0.15, "The largest boost for being newer than a hit on the same subject.", most=0.2)
    same_subject: float = setting(0.7, "Two memories are on the same subject from this cosine up.", most=1)
    use: float = setting(0.01, "The largest boost for being used.", most=0.2)
    half_life_days: float = setting(90.0, "The recency boost halves in this time.", least=1)
    alike: float = setting(0.95, "Hits more similar than this to a better one move behind the rest.", most=1)


@dataclass(frozen=True)
class GraphSettings:
    lift: float = setting(0.08, "The largest boost for a neighbour of the best hit. 0: none.", most=0.2)
    everywhere: int = setting(12, "An entity in more memories than this relates nothing.", least=2, most=1000)
    everywhere_share: float = setting(0.3, "Nor does one in more than this share of them.", least=0.01, most=1)

    def most_holders(self, memories: int) -> int:
        return min(self.everywhere, max(2, int(self.everywhere_share * memories)))


@dataclass(frozen=True)
class LogSettings:
    shortlist: int = setting(100, "How many passages are compared with the query word by word.", least=1)
    min_relevance: float = setting(0.15, "A search of the log returns nothing when no turn is this relevant.")
    speaker_word: float = setting(0.02, "The weight of a query word that is a speaker's name.", most=1)
    late: float = setting(0.27, "Weight of the word-by-word comparison.")
    meaning: float = setting(0.11, "Weight of the sentence vectors' similarity.")
    keywords: float = setting(0.02, "Weight of BM25.")
    answer: float = setting(0.22, "Weight of what the turn before adds to the match, if it asks something.")
    previous: float = setting(0.09, "Weight of the meaning of the turn before.")
    window: float = setting(0.06, "Weight of the query's words within two turns either side.")
    window_late: float = setting(0.17, "Weight of the word-by-word comparison with the turns around.")
    session: float = setting(0.05, "Weight of the whole session's BM25.")
    session_meaning: float = setting(0.12, "Weight of the session's closest turn by meaning.")
    session_late: float = setting(0.17, "Weight of the word-by-word comparison with the whole session.")
    kinship: float = setting(0.27, "Weight of the session's likeness to the best other sessions.")
    commonplace: float = setting(-0.08, "Weight of being like all the other candidates.", least=-1)
    speaker: float = setting(0.13, "For a turn by someone whom the query names.")
    date: float = setting(0.22, "For a turn in, or soon after, the period that the query names.")
    question: float = setting(-0.025, "For a turn that ends in a question.", least=-1)
    first_person: float = setting(0.02, "For a turn in which speakers tell of themselves.")
    time: float = setting(0.02, "For a turn that says when something happened.")
    time_asked: float = setting(0.085, "The same again, if the query asks when.")
    user: float = setting(0.1, "For a turn by the user.")


@dataclass(frozen=True)
class WriteSettings:
    confidence: float = setting(0.9, "The confidence of a memory that the user gives.", most=1)
    agent_confidence: float = setting(0.7, "The confidence of a memory that an agent gives.", most=1)
    untrusted_confidence: float = setting(0.3, "The confidence of untrusted text.", most=1)
    importance: float = setting(0.5, "The importance of a memory that states none.", most=1)
    rule_importance: float = setting(0.8, "The same for identity, feedback and blockers.", most=1)
    title_chars: int = setting(80, "The longest title that Engram makes.", least=20)
    near_match: float = setting(0.5, "forget names memories that hold this share of its words.", most=1)
    quote_share: float = setting(0.7, "An agent's claim is the user's if its quote has this share of it.", most=1)
    quote_hours: float = setting(12.0, "How long an agent may quote a turn as the user's word. 0: never.", most=8760)
    echo: float = setting(0.6, "forget blanks logged sentences that share this much with the memory.", most=1)


@dataclass(frozen=True)
class JudgeSettings:
    same: float = setting(0.6, "From this probability up, a rewording is folded into the stored memory.", most=1)
    reworded: float = setting(0.65, "The same for a looser rewording, which becomes the next version.", most=1)
    replaces: float = setting(0.75, "From this probability up, a change supersedes with nobody asked.", most=1)
    paraphrased: float = setting(0.75, "With the encoder, from here up a free paraphrase is merged too.", most=1)
    surely_replaces: float = setting(0.8, "With the encoder, from here up a change in any words supersedes.", most=1)
    conflicts: float = setting(
        0.16, "From this probability of a change up, recall gives both, the newer first.", most=1
    )
    look_closer: float = setting(0.8, "From this cosine up, a pair is always compared word by word.", most=1)
    dismissed: float = setting(0.06, "Otherwise it is not, if a first look gives it less chance than this.", most=1)
    note_replaces: float = setting(0.6, "How close a long note must be to one that it says it replaces.")
    note_referred: float = setting(0.34, "The same, for recall to give both, the newer first.")
    note_conflicts: float = setting(0.5, "The same for two long notes, if neither says so.")


@dataclass(frozen=True)
class ReconcileSettings:
    candidates: int = setting(8, "How many look-alikes a new memory is compared with.", least=1, most=100)
    bulk: int = setting(512, "A write of more items than this finds look-alikes by keyword only.")
    bulk_candidates: int = setting(3, "How many look-alikes each item of such a write meets.", least=1, most=100)
    cold_up_to: int = setting(5000, "In a larger store, a process's first write finds look-alikes by keyword only.")
    min_similarity: float = setting(0.25, "A look-alike has at least this cosine with the new memory,", most=1)
    min_shared: float = setting(0.4, "or shares this much of the shorter one's words.", most=1)
    close: float = setting(0.55, "Past the best two, a look-alike needs this mean of cosine and shared words.", most=1)
    aligned: int = setting(2, "How many look-alikes are encoded again, to be compared word by word.", most=8)
    conflicts: int = setting(3, "The most memories that one write is linked to, as conflicts or changes.")
    strong: float = setting(0.5, "A disagreement needs this strength to be remarked on or asked about.", most=1)
    strengthen: float = setting(0.3, "The share of a memory's doubt that an independent repeat removes.", most=1)
    sitting_hours: float = setting(6.0, "Repeats with no source count as one within this time.", most=8760)
    turn_sentences: int = setting(8, "How many sentences of a user's turn are checked against memories. 0: none.")


@dataclass(frozen=True)
class TreeSettings:
    largest: int = setting(24, "A branch with more memories of its own than this is split.", least=4)
    smallest: int = setting(3, "A branch with fewer is merged into its neighbours.", least=1)
    fan_out: int = setting(15, "The most branches that the sorting makes under one.", least=3, most=100)
    min_similarity: float = setting(0.35, "A memory with a lower cosine to every branch stays above them.", most=1)
    min_shared: float = setting(0.12, "The same when memories are sorted by their words.", most=1)
    llm_summaries: int = setting(5, "How many branches of a scope an LLM sums up in one run. 0: none.")
    summary_chars: int = setting(140, "The longest such summary.", least=20)


@dataclass(frozen=True)
class CorrectionSettings:
    at_a_tool: int = setting(3, "The most corrections that one tool call brings in. 0: none.", most=8)
    most_rules: int = setting(2000, "How many rules, by importance, are compared with a call, a plan or a diff.")
    repeat_seconds: float = setting(60.0, "A correction that is given again sooner does not count as repeated.")
    restated_share: float = setting(0.6, "How much of a rule a logged sentence must say to repeat it.", most=1)
    raise_share: float = setting(0.3, "How much of the way to an importance of 1 a repeat takes a rule.", most=1)
    passages: int = setting(40, "How many sentences or added lines `check` searches by meaning.")
    min_match: float = setting(0.45, "The least mean of search score and cosine for `check` to list by meaning.")
