"""What the wording of a sentence shows in Chinese, Japanese, Korean, Russian, Spanish and German.

The patterns are compiled when first used, which for a user who writes English is never.
"""

import re

_HINT = (
    r"(?i)[记記忘覚メ기잊]|помн|забу|забы|в виду|учти|recu[eé]rd|record[aá]|olvid|en cuenta|memoriza|merk|vergiss|denk"
)
_LEAD = (
    r"(?:(?:好的?|另外|还有|对了|那么?|あと|それと|それから|ちなみに|그리고|참|아|и|а|ещё|еще|кстати|да|y|ah|además|vale|oye"
    r"|und|ach|übrigens|also)(?:(?<![a-zа-яё])|\b)[,，、:]? ?){0,3}"
)
_PLEASE = r"(?:(?:пожалуйста|por favor|bitte)[, ]{0,2})?"
_BREAK = r" ?[,，、:：—–-]"
_THAT = r"(?:,? (?:что|que|dass)\b| ?:)"
_END = r"[.。!！~ ]{0,4}$"
_CHINESE = r"(?:请|請|麻烦|帮我|幫我|给我|你|一定|务必|要|得){0,4}(?:[记記](?:住|一下|下来?|好|着)|牢[记記])"
_JAPANESE = r"(?:覚え(?:ておいて|といて|ていて|てて)|記憶して(?:おいて)?|メモして(?:おいて)?)"
_JAPANESE_PLEASE = r"(?:ください|下さい|ほしい|欲しい|ね|よ|(?:くれ|もらえ)(?:る|ますか)[?？]?){0,2}"
_KOREAN_PLEASE = r" ?(?:줘요?|둬요?|두세요|주세요|놔|라|(?:줄래요?|주시겠어요)\??)"
# An order to remember, which may stand alone, or before or after what it is about.
_ORDER = (
    rf"(?:{_CHINESE}(?:这一?[个点件条]事?|這一?[個點]|以下\w{{0,2}}|[哦啊吧])?"
    rf"|(?:(?:これ|それ|以下|次のこと)[をはも]?)?{_JAPANESE}{_JAPANESE_PLEASE}"
    rf"|(?:(?:이거|이건|이걸|이것[도을]?|다음을) )?(?:꼭 )?(?:기억|명심)(?:해(?:{_KOREAN_PLEASE})?|하세요)"
    rf"|{_PLEASE}(?:запомни(?:те)?(?: (?:это|вот что|следующее|на будущее))?"
    r"|recuérdalo|(?:recuerda|memoriza)(?: (?:esto|eso|lo siguiente))?"
    r"|(?:das )?(?:bitte merken|merke? (?:dir|es dir)(?: bitte)?(?: (?:das|folgendes|eins))?)"
    r")(?:,? (?:пожалуйста|por favor|bitte|gut))?)"
)
_BEFORE = (
    rf"{_LEAD}(?:{_ORDER}(?:{_END}|,? (?:что|que|dass)\b|{_BREAK})"
    # With no "please" and no break it may describe a feature, as in "remember the password", so a clause must follow.
    rf"|(?:(?=[请請麻帮幫])|(?=.{{2,20}}?(?:我们|我們|[是不要都]|必须|用的))){_CHINESE}"
    r"(?![了的吗嗎没]|.{0,6}(?:功能|选项|按钮|复选框))"
    rf"|(?:请|請)?(?:(?:别|別|不要)忘[了记記]|[记記]得(?= ?[:：]))(?:{_BREAK}|(?=我))"
    rf"|(?:忘れないで{_JAPANESE_PLEASE}|잊지 마(?:세요)?){_BREAK}"
    rf"|{_PLEASE}(?:запомни(?:те)? |(?:(?:помни|учти|имей|не забудь|не забывай)(?:те)?(?: в виду)?"
    r"|no (?:te )?olvides(?: de)?|ten en cuenta|acuérdate(?: de)?|vergiss (?:bitte )?nicht|denke? (?:bitte )?da?ran)"
    rf"{_THAT}))"
)
_ASKED_BEFORE = rf"(?:можешь запомнить|¿?(?:puedes|podrías) recordar|kannst du dir (?:bitte )?merken){_THAT}"
_AFTER = (
    rf"(?:[,，、;—–]|ので|から|니까) ?{_LEAD}{_ORDER}{_END}"
    rf"|(?:(?:という|って)?こと[をはも]?|と|って)、?(?:{_JAPANESE}|忘れないで){_JAPANESE_PLEASE}{_END}"
    rf"|(?:(?<=다)|(?<=라))(?:고|는 (?:걸|거|것을?|점을?)) (?:꼭 )?"
    rf"(?:기억(?:해(?:{_KOREAN_PLEASE})?|하세요)|잊지 (?:마(?:세요)?|말아 ?줘)){_END}"
)
_IS_ASKED = r"(?:[?？]|[吗嗎][.。]?)$"

_POLITENESS = (
    r"(?i)\b(?:пожалуйста|por favor|bitte)\b,? ?|^(?:请|請|麻烦|帮我)|ください|下さい| ?(?:주세요|줘)(?=\W*$)|^¿"
)
_DO_NOT_FORGET = (
    r"(?i)(?:别|別|不要)忘|忘れ(?:ないで|ずに)|잊지 [마말]|не заб[уы]|no (?:te )?olvides|vergiss nicht|nicht vergessen"
)
_FORBIDS = (
    r"(?i)不要|不用|不许|不准|禁止|(?<![分区特识类级])[别別]|ないで|ないこと|ずに|やめて|[るう]な\W*$|지 ?[마말]|금지"
    r"|^(?:не|хватит|перестань|no|deja de)\b|\b(?:никогда|нельзя|nunca|jamás|nicht|nie|niemals|keine?[nmrs]?)\b"
)
_RISK = (
    r"(?i)(?:合并|推送|部署|发布|上线|删除|删掉|清空|マージ|プッシュ|デプロイ|リリース|公開|削除|消して|머지|병합|푸시|배포|릴리스|삭제"
    r"|지워|м[её]рд?ж|пуш|деплой|выкат|релиз|публик|удал|\b(?:[сзв]а?лей|снеси|fusion|desplieg|despleg|publi[cq]|borr[ae]"
    r"|elimin|s[uú]be)|merg|push|deploy|lösch|entfern|veröffentlich|liefer|\broll)"
)
# "Run the tests before the push" asks for no push.
_BEFORE_A_RISK = (
    r"(?i)\b(?:перед|прежде чем|antes del?(?: hacer)?|vor (?:dem|jedem)|bevor du) \w+"
    r"|\w{2,6}?(?:之前|する前|前|(?:하기)? 전에)"
)
_FOR_NOW = (
    r"(?i)这次|暂时|今天|今回|今日|とりあえず|이번[엔에만]|오늘|일단|\b(?:пока что|сегодня|на этот раз"
    r"|por ahora|esta vez|hoy|vorerst|diesmal|heute)\b"
)


def to_remember(sentence: str) -> str | None:
    """What it tells the agent to remember. Empty if that is in another sentence, and None if it is no such order."""
    if not re.search(_HINT, sentence):
        return None
    if order := re.match(_ASKED_BEFORE, sentence, re.IGNORECASE):
        return sentence[order.end() :].strip(" ?")
    if (order := re.match(_BEFORE, sentence, re.IGNORECASE)) and not re.search(_IS_ASKED, sentence[order.end() :]):
        return sentence[order.end() :].lstrip(" ,，:：")
    if order := re.search(_AFTER, sentence, re.IGNORECASE):
        return re.sub("라$", "다", sentence[: order.start()].strip())  # Korean quotes "is" in a form of its own
    return None


def without_politeness(request: str) -> str:
    return re.sub(_POLITENESS, "", request).strip(" ,。！？") or request


def forbids(request: str) -> bool:
    return bool(re.search(_FORBIDS, re.sub(_DO_NOT_FORGET, "", request)))


def permits(request: str) -> bool:
    """Any mention of a risk counts, even in a ban, since what the negation governs is not known."""
    return bool(re.search(_RISK, re.sub(_BEFORE_A_RISK, " ", request)))


def is_for_now(request: str) -> bool:
    return bool(re.search(_FOR_NOW, request))
