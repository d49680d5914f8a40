"""The function words and endings of languages other than English. `foreign` applies them."""

from engram.language.words import word_set

# By the name of the language's stemmer. With them are the words that only frame a question, such as "need" and "say".
FUNCTION_WORDS = {
    "german": """
        lass lasse danach davor dabei dafür dazu daran darauf zuerst erst außerdem sondern wäre würde bevor nachdem
        der die das den dem des ein eine einen einem einer eines kein keine keinen keiner ich du er sie es wir ihr man
        mich mir dich dir sich uns euch ihn ihm ihnen mein meine meinen meinem meiner dein deine sein seine seinen ihre
        unser unsere unseren unserem unserer dies diese dieser dieses diesen diesem jede jeder jeden jedes jedem alle
        alles allen etwas nichts irgendwelche jemand wer wen wem was wann wo wie warum wieso weshalb wofür wozu womit
        woher wohin welche welcher welches welchen welchem viel viele lange oft bin bist ist sind war waren gewesen
        habe hast hat haben hatte hatten wird werden wurde wurden worden kann kannst können könnte könntest muss musst
        müssen soll sollst sollen sollte sollten darf dürfen will wollen möchte gibt geht und oder aber denn dass ob
        wenn weil als also so dann damit in im ins an am auf aus bei beim mit nach von vom vor zu zum zur für über
        unter um durch gegen ohne bis seit ab zwischen nicht nie niemals immer nur auch noch schon sehr mehr mal einmal
        hier da dort jetzt bitte danke ja nein doch gut genau eigentlich gerade wieder weiter brauche brauchen braucht
        mach mache machen macht passiert sag sagen weiß weißt wissen nutzen nutzt benutzen benutzt verwenden verwendet
        finde
    """,
    "spanish": """
        luego además primero mientras según hacia contra cualquier mucho muchos mismo misma
        el la los las lo un una unos unas al del yo tú él ella usted nosotros ellos me te se nos le les mi mis tu tus
        su sus nuestro nuestra nuestros nuestras este esta esto estos estas ese esa eso esos esas algo algún alguna
        alguien nada cada todo toda todos todas otro otra qué quién quiénes cuál cuáles cuándo dónde cómo cuánto cuánta
        cuántos cuántas soy es somos son era fue fueron ser sea estoy están estamos estaba estar he has ha hemos han
        hay había tengo tienes tiene tenemos tienen tener hace hacer hago haz hacemos puedo puedes puede podemos pueden
        podrías debo debe debemos deben va van y e o u pero si porque pues aunque a de en con sin por para sobre entre
        desde hasta antes después no nunca siempre ya aún todavía también solo muy más menos tan así aquí ahora bien
        favor gracias hola vale necesito necesita necesitamos necesitan falta quiero pasa sirve dime sabes usa uso usar
        usamos
    """,
    "russian": """
        я ты он она оно мы вы они меня мне тебя тебе его ему её ей нас нам вас вам их им него неё них себя мой моя моё
        мои моего моей наш наша наше наши нашего нашей нашем наших свой свои это этот эта эти этого этой этом эту этих
        тот та то те том всё все весь всех каждый кто кого кому что чего чем чём где куда откуда когда как почему зачем
        сколько какой какая какое какие какого каком каким какую каких который которая которые долго часто есть был
        была было были быть будет будут можно нельзя нужно надо нужен нужна нужны должен должна должно должны могу
        может можешь можем и а но или да если чтобы потому поэтому ли же бы не ни нет в во на с со к ко о об от до по
        за из у для при про под над без через перед после между никогда всегда уже ещё тоже также только очень так там
        тут здесь сейчас вот пожалуйста спасибо хорошо скажи расскажи напомни знаешь делать делаем сделать сделай
        используем использовать используется происходит
    """,
    "french": """
        le la les un une des du de au aux je tu il elle on nous vous ils ce cet cette ces mon ma mes notre nos son sa
        ses qui que quoi quel quelle quels quand comment pourquoi combien est sont être ont avons faut peut doit et ou
        mais si à dans en sur pour par avec sans ne pas jamais toujours plus très
    """,
    "portuguese": """
        o a os as um uma do da dos das no na nos nas ao eu você ele ela meu minha nosso nossa isso este esta esse que
        quem qual quais quando onde como quanto é são está foi ser tem temos há pode deve e ou mas se de em com sem por
        para pelo pela não nunca sempre mais muito
    """,
    "italian": """
        il lo la i gli le un una di del della dei delle al alla nel nella sul io noi si mio nostro questo questa che
        chi cosa quale quando dove come perché quanto è sono essere ha abbiamo può deve e o ma se a da in con su per
        non mai sempre più
    """,
    "dutch": """
        de het een ik je wij we ze mijn ons onze dit dat deze die wie wat welke wanneer waar hoe waarom hoeveel is zijn
        wordt worden heeft hebben kan moet en of maar als in op van voor met naar bij aan om te niet geen nooit altijd
    """,
}
# What an agent is asked to do, and when, whatever the subject. They count, but for little. All are folded.
WEAK_WORDS = (
    r"(?:fuge?|hinzu\w*|heraus|starte|pruf\w?|schau\w?|zeige?|erklare?|erstelle?|schreibe?|heute|gestern|neue\w?"
    r"|anad\w+|agrega|revisa|averigua|muestra\w*|explica\w*|crea|escrib[eo]|ejecuta|sigue|continua|hoy|ayer|nuev\w+"
    r"|добав\w+|проверь\w*|выясни|покажи|объясни|создаи|напиши|запусти|посмотри|продолж\w+|сегодня|вчера|новы\w+"
    r"|添加|增加|加|检查|查|看|看看|写|跑|改|好|继续|今天|昨天|新|追加|確認|調|見|書|作|続|今日|昨日|実行"
    r"|laufen|lauft|funktioniert|funciona|работает|heisst|llama|зовут|называется|叫"
    r"|추가|확인|알아봐|만들어|작성|돌려|보여|설명|계속|오늘|어제|새)"
)
# Those of the function words that English and code have too.
ALSO_ENGLISH = word_set("""
    die den des du er man dir bin war hat mal ab gut um im ins mit ob ja es el las los lo un al del se le mi su tu son
    era ha hay van va y e o u de en con sin si solo tan todo todos favor vale usa ma ces par pour plus sans comment ne
    os da dos com em eu sem come dove di per non io chi ons dat wat met op het hoe est ses pas ont sa mon au aux il
""")
# In many languages with Latin letters. One of these must never pass for a mere detail.
NEGATIONS = word_set("""
    nicht nichts nie niemals kein keine keinen keinem keiner ohne verboten nunca jamás nada ningún ninguna tampoco sin
    prohibido pas jamais aucun não nao mai senza niet geen nooit inte ikke aldrig aldri ej nigdy není değil yok asla ei
    nem nincs tidak bukan jangan không
""")
OTHER_NEGATIONS = r"[不别別没沒勿禁않못없]|な[いく]|ません|ずに|안 |지 ?[마말]|\b(?:не|нет|нельзя|никогда|без|no)\b"
# What gives a word away, for the languages in Latin letters.
SPELLINGS = {
    "german": r"[äöüß]|sch(?!e[dm]|o[lo])|...ung(?:en)?$|[hk]eit|ier(?:e|en|t)$|lich|[^t]chen|^ge.{4,}(?:en|[^ns]t)$",
    "spanish": r"[áéíóúñ]|ciones$|mente$|...(?:dad|[ae]mos|[ai]d[oa]s?|[ae]ndo|iza)$",
    "french": r"[àâçéèêîôû]|eaux?$",
    "portuguese": r"[ãõçáéêíóú]",
    "italian": r"[àèìòù]|zion[ei]$",
    "dutch": r"ij[dkn]|aa[nrt]",
}
# Words that most text in the language has, and English has not. They show which passages are in it.
HALLMARKS = {
    "german": word_set("der die das dem und ist sind wird werden nicht eine einen fur auf von mit bei nach"),
    "spanish": word_set("los las del una que para por con esta cada hay son sin"),
    "french": word_set("les des une est sont dans pour pas sur avec"),
    "portuguese": word_set("uma nao sao dos pelo pela"),
    "italian": word_set("della che gli sono nel delle"),
    "dutch": word_set("het een niet voor zijn wordt"),
}
ALL_HALLMARKS = sorted(frozenset[str]().union(*HALLMARKS.values()))
COMPOUNDING = ("german", "dutch")
# What a stemmer leaves different in the forms of one word.
IRREGULARITIES = {
    "german": [
        (r"^(ab|an|auf|aus|ein|fehl|frei|hoch|mit|nach|um|vor|)(?:ge|zu)(?=...)", r"\1"),
        (r"(?<=....)e?t$", ""),
    ],
    "spanish": [("(?<=[qg])u$", ""), ("q$", "c"), ("z$", "c"), ("ie(?=..?$)", "e"), ("ue(?=..?$)", "o")],
    "russian": [(r"(?<=...)[ое](?=[кмнлц]$)", ""), ("ь", "")],
}

HAN_FUNCTION_WORDS = "|".join(
    """
    什么样 为什么
    為什麼 怎么样 怎麼樣 是不是 有没有 能不能 干什么 多长时间 什么时候 什么 什麼 怎么 怎麼 怎样 如何 为何 多少
    多久 哪里 哪儿 哪个 哪些 哪天 几个 几点 是否 可以 应该 應該 需要 必须 我们 我們 你们 他们 咱们 这个 這個 那个 这些
    那些 这里 这么 那么 这样 一下 一个 一些 一点 现在 目前 已经 还是 或者 因为 所以 但是 如果 然后 关于 没有 不要 知道
    告诉 请问 帮我 谢谢 时候 东西 使用 之前 之后 必要 場合 方法 何時 何曜日 (?<!目)的
    [吗嗎呢吧啊呀我你您她它这這哪谁誰何私僕]
    """.split()
)
# Alone these are grammar, but they are also half of many words.
HAN_GRAMMAR = frozenset(
    "了是在有要会會能用到请請对對和与给給让就都也还個个为於于从跟"
    "把被很太不没得地着过多几幾那他们一上下里中来去做说再又该吗么方時使教"
)
JAPANESE_ENDINGS = "|".join(
    """
    ください でしょう ですか ですが です ました ません ますか ます だっけ たっけ っけ について ている ていた てる して
    した する しない される された なる ある あり いる いい ない たい れば たら ので から まで より って など には では
    とは [はがをにのとでもへかねよだ]
    """.split()
)
JAPANESE_FUNCTION_WORDS = (
    r"(?:[こそあど](?:[れのこう]|ちら|んな)|いつ|いくつ|いくら|なぜ|なに|なん|だれ|もっと|ありがと|でき|すれ|ため|こと|もの"
    r"|とき|よう|うち|やっ|やる|なら|はい).*"
)
KOREAN_ENDINGS = "|".join(
    r"""
    [하되](?:나요|는지|는데|려면|세요|는|고|면|지|기|게|다|며|니|나|죠|자)? [했됐](?:어요|나요|는지|어|지|다|나)
    [해돼](?:야|서|도|요|줘)? [합됩입습]니[다까] [한된](?:다|가요)? 할까요? [할될함됨] 인가요? 인데 이에요 예요 에요
    이?야 였[어지나]요? [었았][어지나]요? [어아]요 [어아]야 나요 가요 려면 는지 에서 에게 한테 으로 부터 까지 처럼 보다
    마다 이?랑 이?라는 이?란 [은는이가을를에의와과도만로들요]
    """.split()
)
KOREAN_FUNCTION_WORDS = word_set("""
    나 내 저 제 너 우리 저희 이 그 이거 그거 이것 그것 이건 여기 누구 누가 뭐 뭘 뭔 무엇 무슨 어떤 어느 어디 어디서
    언제 왜 어떻게 어때 어때요 얼마 얼마나 몇 오래 자주 것 거 건 게 수 때 좀 더 또 다 잘 안 못 및 등 개 번 시 한 할 해
    해요 해야 하 돼 돼요 되 될 있 있어 있지 없 없어 않 않아 줘 주 주세요 알려 대한 대해 위해 그리고 하지만 그럼 지금
    이렇게 그렇게 필요 사용 쓰 써 고마워 좋아 네 응 봐
""")
