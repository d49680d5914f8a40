"""English word classes that let the classifier carry what it learned over to words it never saw."""

# A word in several classes takes the first as its main one.
_MEMBERS = {
    "I": "i me myself",
    "MY": "my",
    "WE": "we us",
    "YOU": "you your yourself",
    "THEY": "he she they his her him their who user",
    "THE": "the this these our its",
    "A": "a an",
    "EVERY": "all every each any anything everything daily weekly nightly monthly per",
    "BE": "is are 's 're",
    "AM": "am 'm",
    "WAS": "was were had did didn't wasn't been",
    "WILL": "will 'll going",
    "WOULD": "would 'd",
    "MODAL": "must should shall shouldn't mustn't ought",
    "RULE": "always never don't avoid stop please only ensure prefer rule quit",
    "NOT": "not no doesn't isn't aren't nothing nobody without",
    "CANNOT": "can't cannot unable won't hasn't haven't couldn't impossible",
    "TO": "to",
    "IF": "if when whenever unless",
    "AT": "in at on under inside",
    "BY": "by before",
    "BECAUSE": "because since so rationale reason",
    "INSTEAD": "instead rather over than versus vs against",
    "STEP": "then first finally afterwards step steps how procedure process recipe workflow runbook checklist routine",
    "LIKE": """prefers preferred preference preferences like likes love loves hate hates dislike dislikes enjoy enjoys
        favourite favorite favours favors fan fond keen want wants appreciates detests loathes adores happiest""",
    "CHOSE": """decided decide decision chose chosen choice opted settled picked selected agreed rejected adopted voted
        ruled concluded verdict standardised standardized sticking switched switching deferred elected""",
    "STUCK": """blocked blocker blocking blocks stuck waiting awaiting pending stalled halted paused hold held holding
        preventing stopping frozen gated unresolved until""",
    "BROKEN": """broken failing down unreachable unavailable missing expired locked crashing unusable exhausted denied
        offline outage""",
    "STILL": "still yet currently now remains",
    "TODO": """todo to-do task need needs remind reminder due deadline promised owe asap remaining follow-up forget
        outstanding""",
    "SOON": "tomorrow tonight next soon upcoming eod end",
    "AGO": "yesterday ago last earlier recently",
    "DAY": """monday tuesday wednesday thursday friday saturday sunday today week weekend month quarter sprint morning
        afternoon evening night noon january february march april june july august september october november december
        jan feb apr jun jul aug sep sept oct nov dec q1 q2 q3 q4""",
    "AGENT": """assistant agent ai bot persona personality identity character purpose mission role principle principles
        values companion helper copilot""",
    "VIRTUE": """honest honesty truth truthful candid candour candor calm curious warm friendly patient loyal humble
        integrity kindness trustworthy deceive pretend lie human""",
    "KIN": """wife husband partner spouse sister brother mother father mum mom dad son daughter sons daughters kids
        children cousin aunt uncle niece nephew grandma grandpa grandmother grandfather friend neighbour neighbor
        roommate flatmate girlfriend boyfriend married birthday allergic born pronouns twins parents family
        baby fiance fiancee
        in-law brother-in-law sister-in-law toddler vegan vegetarian native fluent""",
    "JOB": """manager boss lead engineer developer designer founder cofounder co-founder ceo cto cfo coo vp director
        head owner colleague coworker teammate intern contractor analyst scientist researcher architect accountant
        lawyer doctor dr dentist nurse teacher professor student coach mentor recruiter landlord contact investor
        consultant editor officer administrator specialist maintainer advisor therapist senior junior freelance
        person expert responsible charge background experience""",
    "ROLE": "leads manages owns works reports speaks teaches mentors maintains knows heads oversees studies approves",
    "KEPT": """lives live located found kept documented tracked listed filed pinned published described see refer where
        available consult""",
    "SOURCE": """docs documentation wiki dashboard folder drive page board channel spreadsheet sheet handbook manual
        guide readme link url site website portal intranet notion confluence jira figma repo repository doc binder
        drawer spec diagram notes vault directory""",
    "TECH": """api app server service database db cache queue endpoint client cluster index schema table config module
        function functions class file files code library package branch token tokens request requests session sessions
        job jobs worker workers pipeline ci pr script tests feature production staging backend frontend version port
        users data error errors logs migration sdk cli tool system platform framework container host network""",
    "DOES": """has have uses runs takes contains supports requires returns allows costs expires holds stores provides
        handles includes sends reads writes accepts depends consists serves listens means defaults lasts covers""",
    "PAST": """went met ran got gave took came sent spent bought sold won lost left broke made wrote built began told
        spoke flew fell paid brought threw saw hit drove taught caught said""",
    "ERRAND": """book buy call email pay order renew schedule submit draft prepare finish cancel pick send file contact
        arrange organise organize collect chase invite sign investigate""",
    "VERB": """acknowledge add address adjust answer assume catch clarify consider declare double-check
        escalate extend group list maintain map match minimise minimize note notify offer omit post present print
        propose quote reuse separate state store suggest track translate
        apply archive ask assign attach be boil build bump change check choose cite clean clear click
        clone close commit compare configure confirm connect convert copy create cut define delete deploy describe
        disable do document download drain drop edit enable enter execute explain export extract favour favor fetch
        fill find fix flag flush follow format generate get give go handle implement import include insert install
        keep launch leave let limit lint load log look make mark mention merge migrate mix mock move name open pass
        paste pause pin place plug point pour press preserve promote provide publish pull purge push put raise read
        rebase rebuild record refactor regenerate register reload remember remove rename replace reply report reset
        respect respond restart restore retry return revert review rewrite roll rotate run save say scale search select
        set share show skip sort specify split squash ssh start stay stick summarise summarize swap switch sync tag take
        tell test treat trigger try turn unplug update upgrade upload use validate verify wait warn watch wrap write""",
}


def _classes_by_word() -> dict[str, tuple[str, ...]]:
    classes: dict[str, tuple[str, ...]] = {}
    for name, members in _MEMBERS.items():
        for word in members.split():
            classes[word] = (*classes.get(word, ()), name)
    return classes


CLASSES = _classes_by_word()
