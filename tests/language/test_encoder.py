"""Other encoders, and changing between them: field case 19. Each is the real model with its output reshaped."""

import json
import shutil

import onnx
import pytest
from onnx import TensorProto, helper

from engram import Engram, ModelError
from engram.core.settings import EncoderSettings
from engram.core.settings_file import load_settings
from engram.features.backup.health import store_health
from engram.language.source import find_model
from engram.remote import resident
from engram.search import index
from tests.support.hook_client import eventually

pytestmark = pytest.mark.one_database

CAR = "I drive a Subaru Outback."


@pytest.fixture
def variant(tmp_path, model):
    """Makes a model folder whose vectors are the default's dimensions in reverse, cut to a size."""

    def make(size, name="variant", configuration=None):
        files, folder = find_model(EncoderSettings()), tmp_path / f"{name}-{size}"
        folder.mkdir()
        network = onnx.load(files.network)
        graph = network.graph
        graph.initializer.append(helper.make_tensor("kept", TensorProto.INT64, [size], range(size - 1, -1, -1)))
        graph.node.append(helper.make_node("Gather", [graph.output.pop().name, "kept"], ["states"], axis=2))
        graph.output.append(helper.make_tensor_value_info("states", TensorProto.FLOAT, ["texts", "tokens", size]))
        onnx.save(network, folder / "model.onnx")
        shutil.copy(files.tokenizer, folder)
        for path, content in (configuration or {}).items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(json.dumps(content))
        return folder

    return make


@pytest.fixture
def open_with(write_settings, open_memory, monkeypatch):
    def open_with(folder, more=""):
        write_settings(f"[encoder]\nmodel = '{folder}'\n{more}")
        monkeypatch.setattr(index, "CATCH_UP", 0)
        return open_memory()

    return open_with


class Stopped(Exception):
    pass


def stop(done, total):
    raise Stopped


@pytest.mark.parametrize("size", [384, 200])
def test_changing_the_encoder_mixes_nothing_and_resumes(memory, variant, open_with, size):
    memory.remember_many({"text": f"Rack {number} holds the switches."} for number in range(100))
    memory.remember("I cycle everywhere.", key="transport", at="2026-01-01")
    memory.remember(CAR, key="transport")
    assert memory.recall("my car")[0].text == CAR

    changed = open_with(variant(size))
    assert changed.recall("my car") == []
    assert changed.recall("subaru")[0].text == CAR
    with pytest.raises(Stopped):
        changed.index(progress=stop)
    assert changed.recall("subaru")[0].text == CAR

    steps = []
    assert open_with(changed.settings.encoder.model).index(progress=lambda *step: steps.append(step)) == 102 - 64
    assert steps[-1] == (38, 38)
    assert changed.recall("my car")[0].text == CAR
    assert changed.recall("bicycle cycling", as_of="2026-02-01")[0].text == "I cycle everywhere."


def test_after_a_change_the_resident_embeds_everything_unasked(memory, store, variant, open_with, monkeypatch):
    memory.remember_many({"text": f"Rack {number} holds the switches."} for number in range(2 * index.CATCH_UP))
    memory.log_many({"text": f"Fan {number} rattles.", "session": "a"} for number in range(2 * index.CATCH_UP))
    memory.remember(CAR)
    memory.log(CAR, session="b")
    changed = open_with(variant(200))
    assert changed.run(store_health).unembedded == 130
    assert changed.search_log("subaru")[0].text == CAR

    monkeypatch.delenv("ENGRAM_RESIDENT")
    try:
        with Engram(store=store, project=None, backend=resident.ResidentBackend(store, load_settings())) as remote:
            assert remote.recall("subaru")[0].text == CAR
            eventually(lambda: changed.recall("subaru")[0].text == CAR and not changed.run(store_health).unembedded)
            assert remote.recall("my car")[0].text == remote.search_log("my car")[0].text == CAR
    finally:
        resident.stop(store)


def test_a_models_own_pooling_and_prefixes_are_used(variant, open_with):
    prompts = {"prompts": {"query": "question: ", "passage": "note: "}}
    own = {"1_Pooling/config.json": {"pooling_mode_cls_token": True}, "config_sentence_transformers.json": prompts}
    folder = variant(384, configuration=own)
    memory = open_with(folder)
    memory.remember(CAR)
    assert memory.recall("what car do I drive?")[0].text == CAR
    # Vectors are made again only when the recipe differs.
    assert open_with(folder, "pooling = 'cls'\npassage_prefix = 'note: '").index() == 0
    assert open_with(folder, "pooling = 'mean'").index() == 1


def test_a_folder_without_a_model_names_the_remedy_and_keywords_go_on(open_with, tmp_path):
    memory = open_with(tmp_path)
    memory.remember(CAR)
    assert memory.recall("subaru")[0].text == CAR
    with pytest.raises(ModelError, match=r"Check encoder\.model"):
        memory.index()


def test_a_model_with_another_kind_of_tokenizer_finds_by_meaning(variant, open_with):
    recipe = json.loads(find_model(EncoderSettings()).tokenizer.read_bytes())
    recipe["pre_tokenizer"] = {"type": "Whitespace"}
    memory = open_with(variant(384, configuration={"tokenizer.json": recipe}))
    memory.remember("The physician prescribed antibiotics")
    assert len(memory.recall("Which medicine did the doctor give?")) == 1
