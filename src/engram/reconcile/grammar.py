"""The English that gives a statement its shape: function words, common verbs, and wording that signals a change."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _any_of(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w/.-])(?:{pattern})(?![\w/-])")


ARTICLES = _words("a an the this that these those my our your his her their its each every all any")
PREPOSITIONS = _words("of in on at by for with about to from into onto through via as than per during between against")
QUALIFYING = _words("for in on during at")
COPULAS = _words("is are am was were be been being")
AUXILIARIES = COPULAS | _words("has have had do does did will would shall should must can may get gets got")
NEGATIONS = _words("not no never without nobody none neither nor nothing non")
PRONOUNS = {
    word: person
    for person in ("i me my mine we us our ours", "he him his", "she her hers", "they them their")
    for word in person.split()
}
FILLERS = _words(
    """
    it you there here and but so then also too just really very quite please still always currently actually
    which who whom own fyi btw reminder ok okay well basically definitely now again itself both
    """
)
SILENT = ARTICLES | PREPOSITIONS | (AUXILIARIES - {"can", "may"}) | FILLERS | frozenset(PRONOUNS)
# Common in other languages and not in English, whose negations and cues the judge would miss.
FOREIGN = _words(
    """
    der das und ist nicht kein keine wird wir ein eine auf le les pas une nous sur dans el los las es una que
    está não uma il è di che het een niet geen är inte och ikke nie
    """
)

IRREGULAR = dict(
    pair.split(":")
    for pair in """
    wrote:write written:write built:build kept:keep ran:run led:lead made:make took:take taken:take gave:give
    given:give went:go goes:go sent:send paid:pay held:hold bought:buy sold:sell chose:choose chosen:choose met:meet
    spoke:speak spoken:speak taught:teach drove:drive driven:drive ate:eat drank:drink began:begin won:win lost:lose
    told:tell said:say saw:see seen:see knew:know known:know grew:grow flew:fly came:come lent:lend left:leave
    spent:spend brought:bring shown:show children:child people:person
    """.split()  # noqa: SIM905
)
# What holds for one object commonly holds for others too.
MANY_VALUED = _words(
    """
    like love enjoy hate dislike speak know play support accept allow include contain need require depend import call
    cover handle offer provide sell ship visit attend read watch collect learn study teach mentor own maintain manage
    review integrate expose validate check show display emit post send write create add avoid want take eat drink
    allergic interested friend available translate compatible fluent member can follow monitor test publish
    export serve wear grow volunteer contribute subscribe block ignore skip help good skilled afraid fan buy
    affect benefit mention involve feature recommend admire trust sponsor donate practise practice
    """
)
VERBS = (
    MANY_VALUED - _words("allergic interested friend available compatible fluent member good skilled fan")
) | _words(
    """
    use run live work prefer keep store host go make set start end open close expire cost listen report lead return
    build deploy hold sit stay happen begin leave arrive drive pay retry target default point belong meet sleep weigh
    move switch change become remain charge last trigger generate format install update ask put give say think look
    commute fail pass launch rotate refresh sync connect apply define mean come reply answer respond commit push
    """
)

CHANGE = _any_of(
    r"no longer|any ?more|instead|from now on|going forward|after all|correction|changed my mind"
    r"|change of plans?|scratch that|in place of|in favou?r of|henceforth|from (?:here|today|then) on|no more(?! than)"
    r"|moving forward|on second thoughts?|never ?mind|turns out|i was wrong|^(?:update|edit)(?=:)|for good|^forget"
    r"|(?:rolled|scaled|paid|brought|dialled|dialed|set) back|(?:phased|rolled|thrown|threw|backed|pulled) out"
    r"|(?:shut|wound|torn|tore|taken|took|stood) down|(?:laid|paid|written|wrote) off|brought forward|let go"
    r"|(?:upp|ax|trimm|slash|boost|tighten|loosen|relax|lift|widen|narrow|expand|lengthen|tripl|demot|fir|sack|end"
    r"|discontinu|sunsett?|terminat|dissolv|disband|suspend|paus|resum|reopen|reinstat|restor|rescind|overturn|scratch"
    r"|consolidat|outsourc|rehom|uninstall|unsubscrib|flipp|amend|adjust|correct|shelv|binn|junk|graduat|divorc)ed"
    r"|withdr(?:ew|awn)|shr[au]nk|grew to|rose to|fell (?:to|through)|(?:switching|moving|changing) (?:over )?to"
    r"|(?:switch|mov|migrat|chang|renam|replac|upgrad|downgrad|bump|rais|lower|reduc|increas|decreas|extend|shorten"
    r"|reschedul|postpon|relocat|transferr|promot|revis|revers|revert|swapp|dropp|ditch|stopp|cancell?|remov|retir"
    r"|deprecat|abandon|revok|delay|slipp|shift|doubl|halv|scal|trad|resign|appoint|supersed|renew|port|convert"
    r"|churn|dump|ripp|scrapp|kill|updat|delet|decommission|rotat|hand|push)ed|re(?:wrote|written|[a-z]{4,}sed|painted|booked|assigned|branded)"
    r"|(?:finished|done) (?:moving|migrating|switching)|(?:went|gone) back to|called off|rewrite|upgrade done"
    r"|quit|sold|left|cut|split|(?:is|are|we're) (?:out|off|dead)(?=[,;]| \w+,)"
    r"|(?:gave|given) up|(?:took|taken|taking) over|stepped down|broke up|got rid|became"
    r"|(?:went|gone|is|are) (?:up|down) to|down to|is gone|(?:sick|tired) of|turned \d+|stop|former|formerly"
)
RECENCY = _any_of(
    r"now|nowadays|these days|as of|since|again|^new|(?:our|the|my|his|her|a) new|actually|lately|recently|today"
    r"|from (?:this|next)|after the|landed|shipped|known as|is history|this (?:sprint|term|quarter)|currently"
    r"|yesterday|finally|started|joined"
    r"|(?:this|last) (?:morning|night|week|weekend|month|year)|just \w+ed|got|back|fixed|finished|done|went"
)
# A state that is expected to end, and the words that end one.
PASSING = _any_of(
    r"broken|down|failing|fails|flaky|red|blocked|stuck|pending|waiting|awaiting|unresolved|open|outstanding|overdue"
    r"|draft|beta|alpha|preview|experimental|planned|planning|proposed|roadmap|in progress|under \w+|on hold|frozen"
    r"|paused|out of \w+|on leave|away|sick|ill|injured|pregnant|engaged|single|unemployed|vacant|missing|lost|leaks?"
    r"|owes?|due|needs? \w+ing|needs? to|yet|still|temporar\w+|for now|trial|(?:is|are|am|i'm|we're) \w{3,}ing"
)
OUTCOME = _any_of(
    r"(?:fix|resolv|solv|repair|patch|mend|sort|clear|unblock|approv|sign|accept|reject|grant|pass|complet|finish"
    r"|clos|merg|land|shipp|launch|releas|publish|deliver|arriv|return|recover|heal|settl|hir|adopt|marri|qualifi)ed"
    r"|done|over|ready|live|green|back|paid|repaid|found|bought|born|won|works|working|came (?:in|through|back)"
)
ADDITION = _any_of(r"also|too|as well|another|additionally|in addition|second|besides|plus")
UNASSERTED = _any_of(
    r"what if|maybe|perhaps|might|could|would(?! rather| like| prefer)|wish|suppose|thinking (?:about|of)"
    r"|considering|wondering|floated|toying with|tempted|imagine|hypothetically|in theory|^idea(?=:)"
    r"|^(?:had|should) (?:we|i)|suggest(?:ed|s)|propos(?:ed|es)|hop(?:e|es|ing) to|some ?day|if we|if i"
)
BYGONE = _any_of(
    r"(?<!is )(?<!are )(?<!be )used to|years ago|back in (?:\d{4}|the day|college|school)"
    r"|originally|grew up|last year's|at the time"
)
CONDITIONS = _words(
    "if unless when whenever except only until while sometimes almost partly rarely some most half or can"
)
# The words after these name what was given up.
GIVING_UP = _words(
    """
    from ditched dropped sold quit left replaced replaces traded renamed stopped stop removed instead swapped abandoned
    scrapped dumped retired cancelled canceled deleted uninstalled axed discontinued decommissioned
    """
)
# "Rack 12" names a thing; "port 12" gives a value.
MEASURES = _words("port version size limit timeout count code level age price budget rate length number pin")
NUMBERED = _words(
    """
    note item fact memory entry step row rule case task ticket issue pr bug record line message event chapter phase
    topic example claim turn lesson part section question option sample number
    """
)

REFERENCE = _any_of(
    r"supersed(?:es|ing)|successor (?:to|of)|correction (?:to|of)|amendment (?:to|for|of)|amends|overrides the"
    r"|(?:replaces|reverses|corrects|updates|update to|obsoletes|retracts|vs\.?) (?:the |my |our )?"
    r"(?:earlier|previous|prior|old|original|last|memory|note|decision)|this replaces"
    r"|now (?:stale|obsolete|superseded|outdated|resolved)"
)
