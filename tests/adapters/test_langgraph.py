"""The LangGraph store, beside LangGraph's own and inside a graph."""

import asyncio
import json
from datetime import date

import pytest
from anthropic import Anthropic
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import GetOp, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from engram import AsyncEngram, InvalidInput
from engram.adapters.langgraph import EngramStore
from engram.language.secrets import redact_data
from tests.support.scripted_claude import MODEL

VALUES = {
    (("users", "mira"), "a"): {"n": 1, "tags": ["x", "y"], "who": {"city": "Oslo", "age": 40}},
    (("users", "mira"), "b"): {"n": 2.5, "tags": [], "who": {"city": "Lima", "age": 20}},
    (("users", "mira", "notes"), "a"): {"n": "3", "flag": True, "none": None},
    (("users", "miranda"), "a"): {"n": 4, "data": {"k": 1}},
    (("users",), "mira"): {"n": 5},
    (('a%_"/,', "notes"), ""): {"n": 6},
}
FILTERS = [
    *(None, {}, {"n": 1}, {"n": {"$gt": 2}}, {"n": {"$gte": 2.5, "$lt": "4"}}, {"n": {"$lte": 1}}, {"n": {"$ne": 1}}),
    *({"tags": ["x", "y"]}, {"tags": ("x", "y")}, {"tags": ["x"]}, {"who": {"city": "Oslo"}}, {"none": None}),
    *({"who": {"age": {"$gt": 30}}}, {"flag": {"$eq": True}}, {"data": {"k": 1}}, {"absent": 1}),
]
LISTINGS = [
    *({}, {"prefix": ("users",)}, {"suffix": ("notes",)}, {"prefix": ("*", "mira")}, {"max_depth": 1}),
    *({"prefix": ("users",), "suffix": ("*", "notes")}, {"max_depth": 2, "offset": 1, "limit": 2}),
]
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12) | st.sampled_from(["data", " \r\n"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


def plain(found):
    return [each and (each.namespace, each.key, each.value) for each in found]


def observed(store):
    for (namespace, key), value in VALUES.items():
        store.put(namespace, key, value)
    yield from (store.list_namespaces(**options) for options in LISTINGS)
    yield from (plain(store.search((), filter=each)) for each in FILTERS)
    for prefix in (("users",), ("users", "mira"), ("user",), ("a%",), ('a%_"/,',)):
        yield plain(store.search(prefix))
    yield from (plain(store.search((), limit=limit, offset=offset)) for limit, offset in ((2, 1), (0, 0), (5, 9)))
    yield plain(store.search((), filter={"n": {"$gt": 1}}, limit=2, offset=1))
    mira = ("users", "mira")
    store.put(mira, "a", {})
    store.delete(mira, "b")
    store.delete(mira, "never there")
    yield plain([store.get(mira, "a"), store.get(mira, "b"), *store.search(mira)])
    got, *_, found = store.batch(
        [GetOp(mira, "c"), PutOp(mira, "c", {"n": 1}), PutOp(mira, "c", {"n": 2}), SearchOp(mira)]
    )
    yield plain([got, *found, store.get(mira, "c")])


def test_it_answers_as_the_in_memory_store_does(memory):
    assert list(observed(EngramStore(memory))) == list(observed(InMemoryStore()))


def test_the_async_methods_answer_alike(memory):
    async def use(store):
        await asyncio.gather(*(store.aput(*address, value) for address, value in VALUES.items()))
        listed = await store.alist_namespaces(prefix=("users",))
        await store.adelete(("users", "mira"), "a")
        found = [await store.aget(("users", "mira"), "a"), *await store.asearch(("users",), filter={"n": 4})]
        return listed, plain(found)

    assert asyncio.run(use(EngramStore(AsyncEngram.wrapping(memory)))) == asyncio.run(use(InMemoryStore()))


@settings(max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(TEXT.filter(lambda label: label and "." not in label), TEXT, st.dictionaries(TEXT, JSON, max_size=4))
def test_any_json_comes_back_exactly(memory, label, key, value):
    store = EngramStore(memory)
    store.put(("all", label), key, value)
    item = store.get(("all", label), key)
    # As text, so that the order of keys counts, and 1 is neither 1.0 nor True.
    assert (item.namespace, item.key, json.dumps(item.value)) == (
        ("all", label),
        key,
        json.dumps(redact_data(value)[0]),
    )


@pytest.mark.parametrize("bad", [{"a": (1,)}, {1: "a"}, {"a": date(2026, 1, 1)}, {"a": float("nan")}, {"a": "\0"}, "a"])
@pytest.mark.one_database
def test_a_value_that_would_change_is_refused_with_its_batch(memory, bad):
    store = EngramStore(memory)
    with pytest.raises(InvalidInput, match="data"):
        store.batch([PutOp(("n",), "good", {"a": 1}), PutOp(("n",), "bad", bad)])
    assert store.search(()) == []


@pytest.mark.one_database
def test_where_it_differs_from_the_in_memory_store(memory, clock):
    store, began = EngramStore(memory), clock()
    store.put(("n",), "a", {"due": "2026-01-01"})
    store.put(("n",), "b", {})
    clock.advance(days=1)
    store.put(("n",), "a", {"due": "2026-05-01"})
    (item,) = store.search((), filter={"due": {"$gt": "2026-04-01"}})
    assert (item.created_at, item.updated_at) == (began, clock())
    with pytest.raises(InvalidInput, match="no operator"):
        store.search(("empty",), filter={"due": {"$in": []}})
    with pytest.raises(InvalidInput, match="never expire"):
        store.batch([PutOp(("n",), "c", {}, ttl=5)])


def test_a_query_ranks_by_meaning_within_the_indexed_fields(memory, model):
    store = EngramStore(memory, fields=["text"])
    store.put(("n",), "hidden", {"text": "What food does she like?"}, index=False)
    store.put(("n",), "car", {"text": "She drives an old Volvo", "aside": "What food does she like?"})
    store.put(("n",), "meal", {"text": "She loves pizza and pasta"})
    store.put(("n",), "pet", {"text": "Nothing", "pets": [{"is": "A tabby cat"}]}, index=["pets[*].is"])
    found = store.search(("n",), query="What food does she like?")
    assert (found[0].key, found[-1].key, found[-1].score) == ("meal", "hidden", None)
    assert store.search(("n",), query="What food does she like?", offset=1, limit=2) == found[1:3]
    assert store.search(("n",), query="kitten", limit=1)[0].key == "pet"


@pytest.mark.one_database
@pytest.mark.parametrize("is_async", [False, True])
def test_a_graph_carries_what_a_model_said_into_a_later_run(open_memory, claude, is_async):
    def answer(state: MessagesState, runtime: Runtime):
        prompt = state["messages"][-1].content
        known = [each.value["text"] for each in runtime.store.search(("notes",), query=prompt, limit=1)]
        with Anthropic() as client:
            messages = [{"role": "user", "content": prompt}]
            reply = client.messages.create(model=MODEL, max_tokens=9, system=f"Known: {known}", messages=messages)
        runtime.store.put(("notes",), reply.id, {"text": reply.content[0].text})

    claude.script = ["The glaze is celadon.", "The kiln fires on Mondays.", "On Mondays."]
    for prompt in ("Note the glaze", "Note the day", "When does the kiln fire?"):
        store = EngramStore(open_memory())
        graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile(store=store)
        asyncio.run(graph.ainvoke({"messages": [prompt]})) if is_async else graph.invoke({"messages": [prompt]})
    assert claude.requests[-1]["system"] == "Known: ['The kiln fires on Mondays.']"
