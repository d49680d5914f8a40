"""The web page over plain HTTP: who gets in, what they may do, and what looking leaves behind."""

import html
import re
from contextlib import contextmanager

import httpx2
import pytest

from engram import NotFound
from engram.core import switch
from engram.core.settings import Settings
from engram.core.settings_file import as_toml, load_settings
from engram.handle import DETECT
from engram.web.logins import LinkLogin
from engram.web.pages import ACTIONS, PAGES
from engram.web.site import Site, create_app
from tests.support.servers import in_thread

SECRET = "The zeppelin payroll export runs on Mondays"


def log_in(served, token):
    """Returns the value that forms must carry."""
    assert served.http.post("/ui/enter", data={"token": token}).status_code == 303
    return csrf_in(served.http.get("/ui/global/"))


def csrf_in(page):
    return re.search(r'name="csrf" value="(.+?)"', page.text)[1]


@contextmanager
def local_ui(memory):
    links = LinkLogin(memory)
    with (
        in_thread(lambda _: create_app(Site(memory, links))) as (url, _),
        httpx2.Client(base_url=url, trust_env=False) as http,
    ):
        yield http, links.new_link(url)


@pytest.mark.one_database
def test_a_link_logs_in_once_and_only_under_this_machines_name(memory):
    with local_ui(memory) as (http, link):
        assert {http.get(f"/ui/{page}").status_code for page in (*PAGES, "global/", "enter", "enter?code=x")} == {401}
        assert http.get(link, headers={"Host": "rebound.example"}).status_code == 403
        assert "HttpOnly" in http.get(link).headers["set-cookie"]
        page = http.get("/ui/search", follow_redirects=True)
        assert "Nothing remembered yet" in page.text
        assert "default-src 'none'" in page.headers["content-security-policy"]
        assert {http.get(f"/ui/global/{name}").status_code for name in ("tree", "inbox", "timeline", "stats")} == {200}
        http.cookies.clear()
        assert http.get(link).status_code == 401


@pytest.mark.one_database
def test_an_old_link_is_refused(open_memory, write_settings):
    write_settings("[web]\nlink_minutes = 0.0")
    with local_ui(open_memory()) as (http, link):
        assert http.get(link).status_code == 401


@pytest.mark.one_database
def test_a_change_needs_a_login_its_forms_value_and_the_same_origin(served):
    token = served.token("atlas")
    saved = served.client(token).remember(SECRET).memory
    assert {served.http.post(f"/ui/global/{name}").status_code for name in ACTIONS} == {401}
    assert served.http.get("/ui/enter", params={"token": token}).status_code == 401
    csrf = log_in(served, token)
    assert token not in str(dict(served.http.cookies))
    assert served.http.post("/v1/list_projects", json={}).status_code == 401
    assert {
        served.http.post(f"/ui/global/{name}", data={"id": saved.id, "csrf": "é"}).status_code for name in ACTIONS
    } == {403}
    form = {"id": saved.id, "csrf": csrf}
    assert (
        served.http.post("/ui/global/forget", data=form, headers={"Origin": "http://other.example"}).status_code == 403
    )
    assert served.http.get("/ui/global/forget", params=form).status_code == 404
    assert served.http.post("/ui/global/edit", data=form | {"text": "Exports stopped"}).status_code == 303
    assert "changed since" in served.http.post("/ui/global/edit", data=form | {"text": "From an old tab"}).text
    form["id"] = served.client(token).get(saved.key).id
    assert served.http.post("/ui/global/forget", data=form).status_code == 400
    seen = re.search(r'name="seen" value="(.+?)"', served.http.get("/ui/global/erase", params=form).text)[1]
    assert served.http.post("/ui/global/forget", data=form | {"seen": seen}).status_code == 303
    assert served.client(token).list() == []
    served.http.post("/ui/global/leave", data=form)
    assert served.http.get("/ui/global/").status_code == 401


@pytest.mark.long("postgres")
def test_a_login_is_confined_to_its_tokens_agent_and_ends_with_the_token(served):
    atlas = served.client(served.token("atlas"))
    saved, turn = atlas.remember(SECRET).memory, atlas.log(SECRET, session="s1")
    csrf = log_in(served, token := served.token("birch"))
    for name in (saved.id, "s1"):
        fields = {"id": name, "turn": turn.id, "q": "payroll", "csrf": csrf, "text": "Spoiled", "status": "archived"}
        answers = [served.http.get(f"/ui/global/{page}", params=fields) for page in PAGES]
        answers += [served.http.post(f"/ui/global/{action}", data=fields) for action in ACTIONS]
        assert not [each.url for each in answers if each.status_code >= 500 or "zeppelin" in each.text]
    assert atlas.list() == [saved]
    served.held.revoke_token(token)
    assert served.http.get("/ui/global/").status_code == 401


def test_a_login_its_forms_its_notices_and_its_end_hold_on_every_server(start_server):
    one, other = start_server(), start_server()
    saved = one.client(token := one.token("atlas")).remember(SECRET).memory
    for each in (one, other):
        each.http.headers["Host"] = "localhost"  # as behind one proxy
    other.http.cookies.jar._cookies = one.http.cookies.jar._cookies
    form = {"id": saved.id, "csrf": log_in(one, token), "text": "Exports stopped"}
    assert other.http.post("/ui/global/edit", data=form).status_code == 303
    assert ["Saved." in each.http.get("/ui/global/").text for each in (one, other)] == [True, False]
    kept = dict(one.http.cookies)
    other.http.post("/ui/global/leave", data=form)
    assert dict(one.http.cookies) == kept and one.http.get("/ui/global/").status_code == 401


@pytest.mark.one_database
def test_a_login_leads_on_only_within_the_site_and_another_tokens_forms_end_with_it(served):
    token, csrf = served.token("atlas"), log_in(served, served.token("birch"))
    for to, there in [("/ui/global/stats?days=9",) * 2, ("//other.example/ui/", "/ui/"), ("/ui/enter", "/ui/")]:
        assert served.http.post("/ui/enter", data={"token": token, "to": to}).headers["location"] == there
    assert served.http.post("/ui/global/leave", data={"csrf": csrf}).status_code == 403
    for old, new in [
        ("/ui", "/ui/global/"),
        ("/ui/stats?days=9", "/ui/global/stats?days=9"),
        ("/ui/enter", "/ui/global/"),
    ]:
        assert served.http.get(old).headers["location"] == new


@pytest.mark.one_database
def test_writing_in_a_shared_project_from_the_page_does_not_part_it_from_the_readers_own_checkout(served, make_repo):
    clones = [make_repo(name, remote="git@example.org:works/kiln.git") for name in ("ours", "theirs")]
    atlas = served.client(served.token("atlas"), project=DETECT, folder=clones[0])
    saved = atlas.remember(SECRET, namespace="shared").memory
    csrf = log_in(served, token := served.token("birch"))
    birch = served.client(token, project=DETECT, folder=clones[1])
    [kiln] = birch.projects()
    assert (kiln.name, kiln.aliases) == ("kiln", ())
    served.http.post(f"/ui/{kiln.id}/edit", data={"id": saved.id, "csrf": csrf, "text": "Exports stopped"})
    birch.remember("The kiln is cold")
    assert [each.text for each in birch.list()] == ["Exports stopped", "The kiln is cold"]


@pytest.mark.one_database
def test_a_project_is_told_by_its_id_since_two_may_share_a_name(open_memory, make_repo):
    theirs, ours = (
        open_memory(folder=make_repo(f"{owner}/kiln", remote=f"git@example.org:{owner}/kiln.git")) for owner in "ab"
    )
    saved = [each.remember(SECRET).memory for each in (theirs, ours)]
    [shown] = [each for each in ours.projects() if each.current]
    with local_ui(ours) as (http, link):
        first = http.get(link, follow_redirects=True)
        assert first.url.path == f"/ui/{shown.id}/" and f">{shown.name}</a>" in first.text
        forms = [{"csrf": csrf_in(first), "id": each.id, "text": "Exports stopped"} for each in saved]
        assert [http.post(f"/ui/{shown.id}/edit", data=form).status_code for form in forms] == [400, 303]
        assert http.post("/ui/edit", data=forms[0]).status_code == 404


@pytest.mark.one_database
def test_a_token_neither_sees_nor_changes_the_servers_settings(start_server, write_settings):
    file = write_settings(before := 'hooks.never_log = ["~/zeppelin"]')
    served = start_server()
    form = {"csrf": log_in(served, served.token("default")), "to": "paused", "was.hooks.never_log": "~/zeppelin"}
    shown = served.http.get("/ui/global/settings").text
    assert "engram pause" in shown and "zeppelin" not in shown and str(file) not in shown
    assert {served.http.post(f"/ui/global/{name}", data=form).status_code for name in ("pause", "settings")} == {403}
    assert file.read_text() == before and not switch.is_paused()


@pytest.mark.one_database
@pytest.mark.parametrize(
    "before",
    [
        None,
        as_toml(Settings()),
        "hooks.reminders = 1\nuser.timezone = ''",
        "hooks = {reminders = 1}",
        "[user.projects]",
    ],
    ids=["none", "init", "dotted", "inline", "subtable"],
)
def test_a_settings_file_of_any_layout_takes_what_the_page_offers_and_nothing_else(memory, write_settings, before):
    if before:
        write_settings(before)
    typed = {"hooks.never_log": "C:\\work\r\n~/é", "user.timezone": "Asia/Tokyo", "upkeep.archive_days": "1.5"}
    typed |= {"review.per_week": "3", "llm.program": "/bin/true", "upkeep.said_days": "1"}
    with local_ui(memory) as (http, link):
        form = {"csrf": csrf_in(http.get(link, follow_redirects=True))} | {f"was.{name}": "7" for name in typed} | typed
        for name, bad in [
            ("user.timezone", "Mars/Base"),
            *(("review.per_week", it) for it in ("", "-1", "1.5", "nan")),
        ]:
            assert http.post("/ui/global/settings", data=form | {name: bad}).status_code == 400
        assert http.post("/ui/global/settings", data=form).status_code == 303
    saved = load_settings()
    assert (saved.hooks.never_log, saved.user.timezone) == (("C:\\work", "~/é"), "Asia/Tokyo")
    assert (saved.upkeep.archive_days, saved.review.per_week, saved.upkeep.said_days, saved.llm.program) == (
        1.5,
        3,
        0,
        "",
    )


def test_the_briefing_is_exact_in_the_chosen_project_and_looking_is_no_use(served):
    atlas = served.client(token := served.token("atlas"), project="kiln")
    saved = atlas.remember(SECRET, kind="feedback", scope="project").memory
    log_in(served, token)
    assert "zeppelin" not in served.http.get("/ui/global/").text
    kiln = f"/ui/{atlas.projects()[0].id}"
    assert "zeppelin" in served.http.get(f"{kiln}/results?q=payroll export").text
    shown = re.search(r"<pre.*?>(.*)</pre>", served.http.get(f"{kiln}/briefing").text, re.DOTALL)[1]
    assert served.http.get(f"{kiln}/stats").status_code == 200
    served.held.backend.runtime.uses.flush()
    assert (atlas.get(saved.id).uses, atlas.get(saved.id).used_at) == (0, None)
    assert html.unescape(re.sub("</?b>", "", shown)) == atlas.boot().text


@pytest.mark.one_database
def test_a_skills_parts_and_a_corrections_concerns_are_edited_one_a_line(served):
    atlas = served.client(token := served.token("atlas"))
    skill = atlas.save_skill("release", "Cut a release", trigger="release", steps=["Tag"], tools=["make"]).memory
    rule = atlas.remember("Never force a push", kind="feedback", concerns=["git push"]).memory
    csrf = log_in(served, token)
    form = {"steps": "Test, twice\r\n\r\n Tag ", "tools": "", "script": "make dist\r\n"}
    served.http.post("/ui/global/edit", data=form | {"id": skill.id, "csrf": csrf})
    edited = atlas.skill("release")
    assert (edited.steps, edited.tools, edited.script) == (["Test, twice", "Tag"], [], "make dist\n")
    served.http.post(
        "/ui/global/edit", data=form | {"id": edited.memory.id, "csrf": csrf, "steps": "Test, twice\r\nTag"}
    )
    assert len(atlas.history("release")) == 2
    served.http.post("/ui/global/edit", data={"id": rule.id, "csrf": csrf, "concerns": "git push\r\njj git push"})
    assert atlas.get(rule.key).data["concerns"] == ["git push", "jj git push"]


@pytest.mark.one_database
def test_the_inboxs_badge_looks_for_new_questions_only_when_asked_to(memory):
    rule = "Keep titles short"
    for more in ("", ", and leave out the ticket's number", ", and never name a file or a branch in them"):
        memory.remember(rule := rule + more, kind="feedback", key="titles")
    with local_ui(memory) as (http, link):
        http.get(link)
        assert "1" not in http.get("/ui/global/inbox-count").text
        assert http.get("/ui/global/inbox-count?look=1").text.strip() == "1"
        assert "keeps growing" in http.get("/ui/global/inbox").text


@pytest.mark.one_database
def test_a_long_list_goes_on_and_the_briefing_has_the_budget_of_the_hooks(open_memory, write_settings):
    write_settings("[hooks]\nbriefing_tokens = 700")
    memory = open_memory()
    memory.remember_many([{"text": f"Shelf {number} is full"} for number in range(35)], embed=False, reconcile=False)
    with local_ui(memory) as (http, link):
        http.get(link)
        first = http.get("/ui/global/search").text
        whole = http.get("/ui/global/" + html.unescape(re.search(r'href="([^"]+)">Show more', first)[1])).text
        assert [(each.count("is full</a>"), "Shelf 0 " in each) for each in (first, whole)] == [(20, False), (35, True)]
        assert "Show more" not in whole
        older = html.unescape(re.search(r'href="([^"]+)">Older', http.get("/ui/global/tree").text)[1])
        assert http.get(f"/ui/global/{older}").text.count("is full</a>") == 5
        assert "of 700 tokens" in http.get("/ui/global/briefing").text
        for path in (
            "search?limit=-5",
            "search?limit=x",
            "timeline?start=-1",
            "timeline?only=x",
            "inbox?pile=x",
            "erase",
            "stats?days=0",
            "tree?page=9",
            "search?kind=odd",
        ):
            assert http.get(f"/ui/global/{path}").status_code == 400, path


def test_the_logs_sessions_and_a_turn_among_its_neighbours(open_memory, clock):
    memory = open_memory()
    assert memory.sessions() == []
    memory.log("Ready", session="early", role="assistant")
    turns = [memory.log(f"Step {number}", session="early") for number in range(3)]
    clock.advance(hours=1)
    memory.log("Another matter", session="late")
    listed = [(each.id, each.turns, each.opening.text) for each in memory.sessions()]
    assert listed == [("late", 1, "Another matter"), ("early", 4, "Step 0")]
    assert memory.turns_around(turns[2].id, each_side=1) == turns[1:]
    with pytest.raises(NotFound, match="no turn"):
        memory.turns_around("gone")
