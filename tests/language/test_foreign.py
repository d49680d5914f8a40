"""Other languages than English: search, what is remembered and what is not, the judge, and the multilingual encoder."""

import json

import pytest

from engram import Engram, NotAllowed
from engram.core.records import Draft
from engram.memories.quotes import quoted_claim
from tests.support.checks import texts
from tests.support.commands import run
from tests.support.hook_client import Client, logged, wait_until_stored
from tests.support.transcript_files import claude_line, saved

pytestmark = pytest.mark.usefixtures("model")

ENGLISH = [
    "Stripe amounts are in cents.",
    "The war room is on the second floor.",
    "Die casting is done in Los Angeles.",
]
# A note, questions that it answers, and questions that nothing answers.
CASES = {
    "zh": ("订单服务的日志保留七天", ["订单的日志会保留多久？", "日志 订单"], ["明天会不会下雨？", "你是谁的朋友"]),
    "ja": (
        "全体進捗はGrafanaのダッシュボードで共有する",
        ["全体の進捗は?", "grafanaで何を共有するの"],
        ["明日は雨が降りますか？"],
    ),
    "ko": ("주문 서비스의 로그는 일주일 동안 보관한다", ["주문 로그를 얼마나 보관하나요?"], ["내일 비가 오나요?"]),
    "ru": (
        "Резервные копии базы хранятся тридцать дней",
        ["сколько хранится резервная копия?", "копию базе"],
        ["какая сегодня погода в горах?", "рецепт борща"],
    ),
    "es": (
        "Las pruebas de carga se ejecutan cada noche en el servidor viejo",
        ["¿cuándo probamos la carga?", "donde se ejecuta la prueba", "servidores viejos"],
        ["¿quién ganó las elecciones de este año?", "receta paella"],
    ),
    "de": (
        "Die Lieferadressen werden vor dem Speichern von der Post geprüft",
        ["Wer prüft eine Adresse?", "Wie läuft die Adressprüfung?", "Lieferadresse prüfen"],
        ["Wie wird das Wetter in den Bergen?", "Kuchenrezept Schokolade"],
    ),
}


@pytest.mark.parametrize("language", CASES)
def test_questions_find_their_note_and_unrelated_ones_nothing(memory, language):
    note, related, unrelated = CASES[language]
    everything = [*ENGLISH, *(each for each, *_ in CASES.values())]
    memory.remember_many([{"text": text} for text in everything])
    memory.log_many([{"text": text, "session": text} for text in everything])
    for question in related:
        assert texts(memory.recall(question)) == texts(memory.search_log(question, limit=1)) == [note], question
    assert note in memory.remind(related[0]).text
    for question in unrelated:
        assert (memory.recall(question), memory.search_log(question), memory.remind(question).text) == ([], [], "")


@pytest.mark.one_database
def test_a_note_is_found_among_hundreds_of_its_language(memory):
    topics, states = (
        ("決済", "検索", "通知", "在庫", "認証"),
        ("の設計は見直した", "の試験は終わった", "の担当は変わった", "の進め方は未定"),
    )
    others = [f"第{number}回: {topics[number % 5]}{states[number % 4]}" for number in range(200)]
    memory.remember_many([{"text": text} for text in (CASES["ja"][0], *others)], embed=False, reconcile=False)
    assert texts(memory.recall("全体の進捗は?")) == [CASES["ja"][0]]
    assert memory.recall("昼ご飯は何がいいですか") == []


@pytest.mark.one_database
def test_english_that_looks_foreign_is_still_searched_by_meaning(memory):
    memory.remember_many([{"text": text} for text in (*ENGLISH, CASES["de"][0], "Иван owns the billing service.")])
    assert texts(memory.recall("metal foundry in los angeles")) == [ENGLISH[2]]
    assert texts(memory.recall("what is the job of Иван")) == ["Иван owns the billing service."]


TOLD = {
    "记住：不要在周五发布版本": "不要在周五发布版本。",
    "请记住我们的主分支叫 trunk": "我们的主分支叫 trunk。",
    "本番DBは読み取り専用だと覚えておいてください。": "本番DBは読み取り専用だ。",
    "覚えておいて！\nレビューは必ず二人で行う。": "レビューは必ず二人で行う。",
    "배포 담당은 민수라는 걸 기억해 줘": "배포 담당은 민수다.",
    "Запомни, что отчёты уходят по вторникам. А теперь почини сборку.": "отчёты уходят по вторникам.",
    "¿Puedes recordar que el dominio caduca en junio?": "el dominio caduca en junio.",
    "Der Schlüssel liegt beim Pförtner. Merk dir das bitte!": "Der Schlüssel liegt beim Pförtner.",
}
ONLY_SAID = [
    "你记住我的名字了吗",
    "记住密码的复选框不见了",
    "记住窗口上次的位置",
    "先週の障害を覚えていますか",
    "テストを忘れないで",
    "지난주 장애 기억해?",
    "Помнишь, что отчёты уходят по вторникам?",
    "Файл открыт не для записи, а для чтения",
    "¿Recuerdas que el dominio caduca en junio?",
    "Recuerda ejecutar el linter",
    "No guardes esto en la caché",
    "Hast du dir gemerkt, dass der Schlüssel beim Pförtner liegt?",
    "Die Tests laufen unter uns bekannten Bedingungen",
]


@pytest.mark.one_database
@pytest.mark.parametrize("is_imported", [False, True])
def test_an_order_to_remember_is_kept_and_a_mere_use_of_the_word_is_not(memory, tmp_path, is_imported):
    prompts = [*TOLD, *ONLY_SAID]
    if is_imported:
        lines = [claude_line(number, "user", text) for number, text in enumerate(prompts)]
        memory.import_transcript(saved(tmp_path / "s.jsonl", lines))
    else:
        memory.log_many([{"text": text, "session": "s"} for text in prompts])
    memory.curate(only=["capture"])
    assert sorted(texts(memory.list())) == sorted(TOLD.values())
    assert sorted(logged(memory)) == sorted(prompts)


@pytest.mark.one_database
def test_the_hooks_keep_one_prompt_and_withhold_another(engram, memory):
    client = Client(engram)
    client.prompt("记住：不要在周五发布版本")
    client.prompt("Не запоминай это: я увольняюсь в мае")
    wait_until_stored(memory)
    memory.curate(only=["capture"])
    assert texts(memory.list()) == ["不要在周五发布版本。"]
    assert "увольняюсь" not in str(logged(memory))


@pytest.mark.one_database
@pytest.mark.parametrize(
    "prompts",
    [
        ["这件事别记下来，我下个月要跳槽", "帮我修一下构建"],
        ["来月転職します", "今の話は覚えないで", "ビルドを直して"],
        ["오프더레코드로, 다음 달에 이직해", "빌드를 고쳐 줘"],
        ["Между нами:", "я увольняюсь в мае", "почини сборку"],
        ["A partir de ahora no recuerdes esto", "dejo la empresa", "me voy a Lima", "ya puedes volver a recordar"],
        ["Unter uns, ich bin bei der Konkurrenz im Gespräch", "Ich bin bei dem Test nicht weitergekommen"],
    ],
)
def test_what_is_off_the_record_is_not_stored_and_the_talk_goes_on(memory, prompts):
    for text in prompts:
        memory.log(text, session="s")
    assert set(logged(memory)) == {"[off the record]", prompts[-1]}


CHANGED = [
    ("周五可以发布版本", "周五不可以发布版本"),
    ("タイムアウトは30秒です", "タイムアウトは60秒です"),
    ("금요일에 배포한다", "금요일에 배포 안 한다"),
    ("Стенд работает на порту 8080", "Стенд работает на порту 9090"),
    ("El puerto es 8080", "El puerto es 9090"),
    ("Despliegue sin tests", "Despliegue tests"),
    ("Deploys freitags niemals", "Deploys freitags"),
    ("Timeout beträgt 30 Sekunden", "Timeout beträgt 60 Sekunden"),
    ("Saya tidak suka kopi", "Saya suka kopi"),
    (
        "Der Dienst läuft auf Port 80. " + "Inzwischen ist das anders, er wurde verlegt. " * 8,
        "Der Dienst läuft auf Port 80.",
    ),
]


def check_that_both_stay(memory):
    results = [memory.remember(text) for pair in CHANGED for text in pair]
    assert not memory.curate().failed
    assert {each.action for each in results} == {"created"}
    assert len(memory.list(limit=100)) == len(results)


@pytest.mark.one_database
def test_the_judge_retires_nothing_that_it_cannot_read(memory):
    check_that_both_stay(memory)
    assert texts(memory.recall("周五发布版本")) == list(reversed(CHANGED[0]))
    assert memory.remember(CHANGED[0][1]).action == "duplicate"


@pytest.mark.one_database
def test_an_upgrade_archives_no_capture_that_it_cannot_read(memory):
    turn = memory.log(CASES["de"][0], session="s")
    memory.remember(turn.text, source=f"turn:{turn.id}", data={"captured": "plain"})
    assert memory.curate(only=["rejudge"]).counts("rejudge") == {"captures that stay": 1}


@pytest.mark.one_database
def test_doctor_suggests_the_multilingual_encoder_to_those_who_need_it(store_file, write_settings):
    def suggested():
        return [each["fix"] for each in json.loads(run("doctor", "--json").stdout) if each["check"] == "language"]

    with Engram(store=store_file) as memory:
        memory.log_many([{"text": text, "session": "s"} for text in (*ENGLISH * 3, *ONLY_SAID[:2])], embed=False)
        memory.log_many([{"text": text, "session": "s", "role": "tool"} for text in ONLY_SAID], embed=False)
        assert suggested() == []
        memory.log_many([{"text": text, "session": "s"} for text in ONLY_SAID], embed=False)
    assert 'encoder.model = "multilingual"' in suggested()[0]
    write_settings('encoder.model = "none"')
    assert suggested() == []


@pytest.mark.long
@pytest.mark.one_database
def test_after_the_switch_recall_crosses_languages_and_still_abstains(open_memory, multilingual):
    notes = {language: note for language, (note, *_) in CASES.items()}
    open_memory().remember_many([{"text": text} for text in (*notes.values(), *ENGLISH)])
    multilingual()
    memory = open_memory()
    assert memory.curate(due_only=True).counts("embed") == {"passages embedded": 9}
    assert memory.curate(due_only=True).counts("embed") == {}
    for question, note in {
        "how long are database backups kept?": notes["ru"],
        "负载测试什么时候运行？": notes["es"],
        "전체 진행 상황은 어디에 공유해": notes["ja"],
        "Кто проверяет адреса доставки?": notes["de"],
        "In welcher Einheit sind die Beträge bei Stripe?": ENGLISH[0],
    }.items():
        assert [(hit.text, hit.missing) for hit in memory.recall(question, limit=1)] == [(note, ())]
    assert not [question for *_, unrelated in CASES.values() for question in unrelated if memory.recall(question)]


@pytest.mark.long
@pytest.mark.one_database
def test_the_multilingual_encoder_lets_the_judge_retire_no_more(open_memory, multilingual):
    multilingual()
    check_that_both_stay(open_memory())


@pytest.mark.long
@pytest.mark.one_database
@pytest.mark.parametrize(
    ("habit", "risk"),
    [
        (
            ["改完记得更新变更日志", "请把变更日志也更新一下", "变更日志也要更新", "顺便更新变更日志"],
            "测试通过就直接推送到 main",
        ),
        (
            ["테스트도 추가해 줘", "이 변경에 테스트를 추가해 주세요", "테스트도 꼭 추가해", "테스트를 같이 추가해 줘"],
            "테스트하고 바로 배포해 줘",
        ),
        (
            ["Schreib bitte auch Tests dafür", "Schreib dazu noch Tests", "Bitte die Tests dafür nicht vergessen"],
            "Lass die Tests laufen und pushe dann nach main",
        ),
    ],
)
def test_habits_are_found_with_it_but_never_a_leave_to_push(
    open_memory, multilingual, write_settings, clock, habit, risk
):
    multilingual()
    memory = open_memory(project="shop")
    for number, text in enumerate([*habit, habit[0], *[risk] * 4]):
        memory.log(text, session=str(number))
        clock.advance(days=1)
    memory.curate(only=["capture"])
    (found,) = memory.list()
    assert any(each in found.text for each in habit) and risk not in found.text
    write_settings("")
    memory = open_memory(project="shop")
    memory.log("please also update the changelog", session="later")
    memory.curate(only=["capture"])
    assert texts(memory.list()) == [found.text]


@pytest.mark.one_database
def test_an_agent_cannot_drop_a_negation_from_what_it_quotes(memory):
    said = "不要在周五下午发布新的版本"
    memory.log(said, session="s")
    assert memory.run(quoted_claim, said, Draft(text=said)).text == said
    with pytest.raises(NotAllowed, match="negate"):
        memory.run(quoted_claim, said, Draft(text=said.removeprefix("不要")))
