"""How a user puts something off the record, and how far that reaches."""

import re
from enum import StrEnum


class Reach(StrEnum):
    NONE = ""
    THIS = "this"
    """This prompt, and all that answers it."""
    LAST = "last"
    """The exchange before it too."""
    NEXT = "next"
    """The exchange after it too."""
    ONWARD = "onward"
    """All until the user is back on the record."""
    BACK = "back"


_HINT = (
    r"(?i)record|remember|memori[sz]e|memory|between (?:us|you|our)|\botr\b|(?:save|store|log|keep) (?:this"
    r"|that|any|what)"
)
_NOT_SAID = r"(?s)```.*?(?:```|\Z)|`[^`\n]*+`|(?i:[\"“']off.the.record[\"”'])"
_START = r"(?:^|[.!?,;:(\[*—–-] ?|\b(?:please|pls|and|but|so|just|btw|ok|okay|also) )"
_THIS = (
    r"(?:any of |all of )?(?:this(?: (?:one|part|bit|message|conversation|session|chat))?|that|it"
    r"|the following|what (?:i|follows)[\w' ]{0,30}?)"
)
_ENDS = r"(?= ?(?:$|[.,:;!)—–-]|(?:but|please|ok|okay|though|anywhere|for later)\b))"
_CUE = (
    # A value can be read off the record too, so the words before it count.
    rf"(?:{_START}|\b(?:is|was|are|be|am|go|going|stays?|remains?|speaking|say|you|\w+ly|now|something|this|that|it"
    r"|all|bit|part) |'(?:s|re|m) )"
    r"off[ -]the[ -]record\b(?! (?:mode|feature|flag|turns?|prompts?|messages|handling|detection|id|type|object|set))"
    rf"|{_START}(?:don'?t|do not|never) (?:remember|memori[sz]e) {_THIS}{_ENDS}"
    rf"|{_START}(?:don'?t|do not) (?:save|store|log|record|keep) {_THIS}(?= ?:| anywhere:|,? but (?:i|my|we|our)\b)"
    rf"|{_START}(?:don'?t|do not|never) (?:save|store|log|put|add|keep|write|commit) {_THIS} (?:(?:in|to"
    r"|into) your|to) memory"
    rf"|\b(?:don'?t want you to|rather you didn'?t) (?:remember|memori[sz]e) {_THIS}{_ENDS}"
    rf"|\b(?:keep|leave) {_THIS} out of (?:your memory|memory{_ENDS}|the record{_ENDS})"
    rf"|(?:{_START}|\b(?:is|stays?|this) )(?:between (?:us|you and me|ourselves)|not for (?:the record"
    rf"|your memory)|otr){_ENDS}"
)
_BACK = (
    rf"\bback on(?: the)? record\b|\bon the record again\b|(?:{_START}|'re |\bare )on the record{_ENDS}"
    r"|\bcan remember again\b"
)
_ONWARD = (
    r"\b(?:go|going|we're|we are|stay) off.the|\b(?:from (?:now|here)|until|for (?:now|a (?:while|bit|moment"
    r"|minute))|rest of|everything|(?:this|whole|entire) (?:session|conversation|chat)|next (?:few|couple))\b"
)
_NAMES_THE_LAST = r"\bwhat i (?:just )?(?:said|told|wrote)|\b(?:last|previous) (?:message|prompt)"
_FILLERS = (
    "a about actually all also and ask be btw but by can completely could following hey i i'm is it keep let me"
    " message my next no oh ok okay one oops please pls question say share so something sorry stays strictly tell"
    " thanks that that's the thing this though to totally wait want was way what you"
)

# In Chinese, Japanese, Korean, Russian, Spanish and German. Code is told not to save or log things too, so those verbs
# need a colon after them.
_FOREIGN_HINTS = (
    "记,記,保存,私下,覚え,オフレコ,ここだけ,内緒,기억,기록,저장,레코드,끼리,запомин,запис,сохран,между нами,протокол"
    ",recuerd,recordar,memorices,guardes,registres,de registro,nosotros,oficial,merk,speicher,unter uns,offiziell"
    ",protokoll"
)
_FOREIGN_ONWARD = (
    r"从现在(?:开始|起)|接下来|ここから|これから|지금부터|이제부터|с этого момента|дальше|a partir de ahora"
    r"|ab (?:jetzt|sofort|hier)"
)
_FOREIGN_START = (
    r"(?:^|[.!?,;:(。！？，、：（—–-] ?)(?:(?:пожалуйста|por favor|bitte|но|pero|aber|и|y|und),? |请|請|但是?)?"
)
_STOPS = r"(?:,? (?:пожалуйста|por favor|bitte))?(?= ?(?:$|[.,:;!)。，、：；！—–-]))"
_ZH_THIS = r"(?:这|這|那|刚才的?|下面的?|以下)(?:[个個些句段件条]|内容|对话|消息|[话話事]){0,2}"
_JA_THIS = r"(?:これ|それ|今の|さっきの|(?:この|その|今の|さっきの)(?:話|こと|件|内容|会話))[はを]"
_KO_THIS = r"(?:이건|이거는?|이것은|그건|방금 (?:건|말은)|[이그] (?:내용은|얘기는|이야기는|말은|대화는)) "
_DO_NOT_REMEMBER = (
    rf"(?:不要|别|別|不用)[记記](?:住|下来?)?{_ZH_THIS}|(?:{_ZH_THIS})?(?:就|请)?(?:不要|别|別|不用)[记記](?:住|下来?)了?"
    rf"|{_ZH_THIS}(?:就|请)?(?:不要|别|別|不用)[记記]了?"
    rf"|(?:{_JA_THIS})?(?:覚え(?:ておか)?|記憶し)ないで(?:ください|ほしい|ね){{0,2}}"
    rf"|(?:{_KO_THIS})?기억하지 (?:마(?:세요)?|말아 ?(?:줘|주세요))"
    r"|не запоминай(?:те)?(?: это(?:го)?)?|это(?:го)? не запоминай(?:те)?"
    r"|no (?:recuerdes|memorices) (?:nada de )?es[ot]o?|no lo (?:recuerdes|memorices)"
    r"|merke? dir (?:das|dies|es) (?:bitte )?nicht|(?:das )?(?:bitte )?nicht merken"
)
_DO_NOT_SAVE = (
    rf"(?:不要|别|別)(?:保存|记录|記錄){_ZH_THIS}|{_ZH_THIS}(?:不要|别|別)(?:保存|记录|記錄)"
    rf"|{_JA_THIS}(?:記録|保存)しないで(?:ください)?|{_KO_THIS}(?:기록|저장)하지 (?:마(?:세요)?|말아 ?(?:줘|주세요))"
    r"|не (?:сохраняй|записывай)(?:те)? это|no (?:guardes|registres) esto|speichere? (?:das|dies) (?:bitte )?nicht"
)
_FOREIGN_CUE = (
    rf"{_FOREIGN_START}(?:(?:{_FOREIGN_ONWARD})は? ?)?(?:(?P<about_the_last>{_DO_NOT_REMEMBER}){_STOPS}"
    rf"|(?:{_DO_NOT_SAVE})(?= ?[:：])"
    r"|(?:(?:это|строго|только|esto queda|que quede|aquí|das bleibt|mal|ganz|nur) )?"
    rf"(?:между нами|не для записи|entre nosotros|fuera de registro|unter uns(?: gesagt)?|inoffiziell"
    rf"|私下(?:跟你)?[说說讲](?:一[句下])?){_STOPS})"
    r"|\b(?:не для протокола|не под запись|extraoficialmente|(?:nicht fürs|nicht für das|außerhalb des) protokolls?)\b"
    r"|(?:オフレコ|ここだけの話)(?:だけど|ですが|で(?:お願い(?:します)?)?|です|だ|(?=[、,:：]))|内緒(?:だけど|ですが)"
    r"|오프 ?더 ?레코드(?:인데요?|로|야|예요|(?=[,:]))|우리끼리 (?:하는 )?(?:얘기|이야기|말)(?:인데요?|지만|야)"
)
_FOREIGN_BACK = (
    r"可以(?:继续|重新)记|恢复记录|オフレコ(?:は)?(?:終わり|解除|ここまで)|다시 기억해도"
    r"|снова (?:можно|можешь) запоминать|puedes volver a recordar"
    r"|wieder fürs protokoll|kannst dir wieder (?:alles )?merken"
)
_NOT_TO_LEARN = re.compile(
    r"^\[off the record]|(?:^|[.!?] |please |you )forget (?:that|what) (?:i|my|we|our)\b", re.IGNORECASE
)


def reach_of(prompt: str) -> Reach:
    may_be_foreign = any(map(prompt.lower().__contains__, _FOREIGN_HINTS.split(",")))
    if not (may_be_foreign or re.search(_HINT, prompt)):
        return Reach.NONE
    said = "\n".join(
        " ".join(line.split()) for line in re.sub(_NOT_SAID, "_", prompt.replace("’", "'")).lower().splitlines()
    )
    if not (cue := re.search(_CUE, said, re.MULTILINE)):
        if re.search(_BACK, said, re.MULTILINE):
            return Reach.BACK
        return _foreign_reach(said) if may_be_foreign else Reach.NONE
    # The cue's own sentence says how far it reaches. What follows a colon is the secret itself.
    start = max(said.rfind(mark, 0, cue.start() + 1) for mark in ".!?\n") + 1
    sentence = said[start : cue.end()] + re.split(r"[.!?:\n]|, (?=i\b|my\b)", said[cue.end() :], maxsplit=1)[0]
    if re.search(_ONWARD, sentence):
        return Reach.ONWARD
    # A prompt that is nothing but the cue is about another one. "That" in a longer one is about its own words.
    is_bare = {*re.findall(r"[\w']++", said[: cue.start()] + " " + said[cue.end() :])} <= {*_FILLERS.split()}
    if re.search(_NAMES_THE_LAST, sentence) or (is_bare and re.search(r"\b(?:that|it|was)\b", sentence)):
        return Reach.LAST
    return Reach.NEXT if is_bare else Reach.THIS


def _foreign_reach(said: str) -> Reach:
    if re.search(_FOREIGN_BACK, said):
        return Reach.BACK
    if not (cue := re.search(_FOREIGN_CUE, said, re.MULTILINE)):
        return Reach.NONE
    if re.search(_FOREIGN_ONWARD, re.split(r"[.!?。！？\n]", said[: cue.start() + 1])[-1] + cue[0]):
        return Reach.ONWARD
    if re.search(r"\w", said[: cue.start()] + said[cue.end() :]):
        return Reach.THIS
    return Reach.LAST if cue["about_the_last"] else Reach.NEXT


def is_off_the_record(text: str) -> bool:
    """A request to forget is logged, since it is the user's word for erasing, but nothing is made of it."""
    return bool(_NOT_TO_LEARN.search(text)) or reach_of(text) not in (Reach.NONE, Reach.BACK)
