"""English words that say little about what a text is about."""

STOP_WORDS = frozenset(
    """
    a an the this that these those some any each every all both either neither such other another own same
    i me my mine myself we us our ours ourselves you your yours yourself he him his himself she her hers herself
    it its itself they them their theirs themselves who whom whose which what when where why how whether
    am is are was were be been being do does did doing done have has had having
    can could may might must shall should will would cannot
    and or but nor so yet if then than because as while although though until unless
    of in on at by for with about to from into onto over under up down out off through during between among
    before after above below again further once here there not no only very too also just more most much many
    i'm i've i'd i'll we're we've we'd we'll you're you've you'd you'll he'd he'll she'd she'll they're they've
    they'd they'll isn't aren't wasn't weren't don't doesn't didn't haven't hasn't hadn't can't couldn't won't
    wouldn't shouldn't mustn't
    """.split()  # noqa: SIM905
)

# Words that frame a question without naming its subject. They count, but for little.
WEAK_WORDS = frozenset(
    """
    thing things stuff something anything everything someone anyone kind kinds sort type types way ways one ones
    know knew known remember recall remind tell told say said says mention mentioned talk talked discuss discussed
    think thought ask asked want wanted need needs needed get gets got make makes made use uses used using
    go goes going went happen happens happened happening situation status detail details info information
    please thanks hey hi ok okay actually really exactly currently current recently recent now still ever already
    likely main usually supposed regarding let like right
    """.split()  # noqa: SIM905
)

# Words that frame a rule without naming its subject.
RULE_WORDS = frozenset(
    """
    user always never avoid prefer preference love hate dislike enjoy keep add run write put give try start stop
    instead rather except without rule sure ensure first last new good best important consider
    """.split()  # noqa: SIM905
)

# Words by which a query asks for a kind of memory.
KIND_WORDS = {
    word: kind
    for kind, words in {
        "decision": "decide decided decision decisions chose choose agreed",
        "preference": "prefer prefers preferred preference preferences",
        "blocker": "blocker blockers blocked blocking stuck",
        "task": "tasks todo todos",
        "feedback": "feedback corrections",
        "skill": "skills",
        "handoff": "handoff handoffs",
        "event": "events",
    }.items()
    for word in words.split()
}
