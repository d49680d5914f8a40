"""The sentence encoder: ONNX Runtime on this machine's CPU."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate, chain, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from engram.core.checks import storable
from engram.core.errors import ModelError
from engram.language.bert import Bert
from engram.language.source import ModelFiles
from engram.language.words import STOP_WORDS

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")
Floats = NDArray[np.floating[Any]]
_BATCH_TOKENS = 512
_WORDS_KEPT = 4096
_PASSAGES_KEPT = 16  # other requests encode theirs meanwhile
_MULTILINGUAL_VOCABULARY = 100_000
_PUNCTUATION = ".,;:!?'\"`()[]{}-_/*|=<>#—’"
# Unrelated texts, whose average is the direction that a model gives to all text alike.
_CALIBRATION = (
    "The ferry leaves the harbour at seven.",
    "Whisk the eggs before adding flour.",
    "Our server ran out of disk space.",
    "She plays the cello in a quartet.",
    "Interest rates fell again last year.",
    "Which glue holds on wet wood?",
    "The court dismissed the appeal.",
    "My knee hurts when I climb stairs.",
    "Cats sleep for most of the day.",
    "Rename the variable and run the tests.",
    "The striker scored twice on Sunday.",
    "Glaciers carve deep valleys.",
    "Thanks, see you at the meeting tomorrow!",
    "The novel is set in ancient Rome.",
    "Invoices are due in thirty days.",
    "How do I teach a child to read?",
)


class Encoded(NamedTuple):
    vector: Floats
    """The whole text, with unit length."""
    tokens: Floats
    """A row for each token that carries meaning."""


class Encoder:
    """Safe to share between threads. Each call runs on one core; `encode_many` spreads calls over several."""

    def __init__(self, files: ModelFiles, threads: int, tokenizer: Callable[[], Any] | None = None) -> None:
        """`tokenizer` gives one that is being read already."""
        self.identity = files.identity
        self.is_default = files.is_default
        self._files = files
        self._threads = threads or os.cpu_count() or 1
        self._centre: Floats | None = None
        # Reconciling asks for a new memory word by word just after it was embedded, which takes the same run.
        self._last_passages: deque[tuple[list[int], list[Floats]]] = deque(maxlen=_PASSAGES_KEPT)
        try:
            self._load_model()
            self._load_tokenizer(tokenizer() if tokenizer else files.read_tokenizer())
            if not files.is_default:
                # Many models put all texts in one narrow cone, where signs would tell them apart badly.
                self._centre = np.mean([self.encode(text).tokens.mean(axis=0) for text in _CALIBRATION], axis=0)
        except Exception as error:  # ONNX Runtime and tokenizers raise plain exceptions
            raise ModelError(
                f"Cannot load the model {files.network} ({' '.join(str(error).split())[:120]}). "
                "Run `engram doctor --fix`, or if it is in a folder of your own, copy it there again."
            ) from error

    def _load_model(self) -> None:
        self._bert = Bert(self._files.network) if self._files.network.suffix == ".safetensors" else None
        if self._bert:
            return
        onnxruntime = onnx_runtime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.enable_mem_pattern = False
        # The last level is for images' layouts, and only slows the start.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        self._session = onnxruntime.InferenceSession(self._files.network, options, providers=["CPUExecutionProvider"])
        self._inputs = {each.name for each in self._session.get_inputs()}
        self._output = next(each.name for each in self._session.get_outputs() if len(each.shape) == 3)

    def _load_tokenizer(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self.is_multilingual = self._tokenizer.get_vocab_size() > _MULTILINGUAL_VOCABULARY
        # The ids that the model expects before and after a text.
        framed, bare = list(self._tokenizer.encode("a").ids), self._pieces("a")
        start = framed.index(bare[0])
        self._opening, self._closing = framed[:start], framed[start + len(bare) :]
        self._query_opening = self._opening + self._pieces(self._files.query_prefix.rstrip())
        self._word_pieces = lru_cache(_WORDS_KEPT)(lambda word: self._pieces(f" {word}"))
        silent = [self._pieces(f" {word}") for word in (*STOP_WORDS, *_PUNCTUATION, "\U000e0f00\u2bd1")]
        self._silent = {*self._opening, *self._closing, *(pieces[0] for pieces in silent if len(pieces) == 1)}

    def knows(self, word: str) -> bool:
        """Whether the model's vocabulary has this very word, which makes it unlikely to be a typo."""
        return len(self._word_pieces(word)) == 1

    def encode(self, text: str) -> Encoded:
        ids = self._passage_ids(text)
        states = self._run([ids])
        self._last_passages.append((ids, states))
        return self._encoded(ids, states[0])

    def encode_many(self, texts: Sequence[str]) -> Iterator[tuple[int, Encoded]]:
        """Each text's position and encoding, shortest first, since batches of one length waste no padding."""
        from concurrent.futures import ThreadPoolExecutor

        ids = [self._passage_ids(text) for text in texts]
        batches: list[list[int]] = []
        for position in sorted(range(len(ids)), key=lambda each: len(ids[each])):
            if not batches or (len(batches[-1]) + 1) * len(ids[position]) > _BATCH_TOKENS:
                batches.append([])
            batches[-1].append(position)
        with ThreadPoolExecutor(self._threads) as pool:
            results = pool.map(lambda batch: self._encode_batch([ids[each] for each in batch]), batches)
            for batch, encoded in zip(batches, results, strict=True):
                yield from zip(batch, encoded, strict=True)

    def encode_query(self, words: Sequence[str]) -> tuple[Floats, list[Floats]]:
        """The query's vector, and the unit vectors of each word's tokens."""
        ids, spans = self._query_ids(words)
        known = next((states for each, states in self._last_passages.copy() if each == ids), None)
        return self._by_word(known or self._run([ids]), spans)

    def begin_query(self, words: Sequence[str]) -> Callable[[], tuple[Floats, list[Floats]]]:
        """Like `encode_query`, but the model runs on another core until the result is asked for."""
        ids, spans = self._query_ids(words)
        states = meanwhile(lambda: self._run([ids]))
        return lambda: self._by_word(states(), spans)

    def _query_ids(self, words: Sequence[str]) -> tuple[list[int], list[list[int]]]:
        """With the places of each word's telling tokens."""
        ids = self._query_opening.copy()
        spans = []
        stop = self._stop_after(" ".join(words))
        for word in [*words[:-1], words[-1] + stop] if stop else words:
            pieces = self._word_pieces(word)[: max(0, self._files.window - len(ids) - len(self._closing))]
            spans.append([len(ids) + offset for offset, piece in enumerate(pieces) if piece not in self._silent])
            ids += pieces
        return ids + self._closing, spans

    def _by_word(self, batch: list[Floats], spans: list[list[int]]) -> tuple[Floats, list[Floats]]:
        (states,) = batch
        units = unit(states.take([*chain(*spans)], axis=0))
        return self._pooled(states), [units[start:stop] for start, stop in pairwise([0, *accumulate(map(len, spans))])]

    def _stop_after(self, text: str) -> str:
        """Without a full stop, the multilingual model gives all Korean much the same vector."""
        is_korean = self.is_multilingual and any("가" <= each <= "힣" for each in text[-40:])
        return "." if is_korean and text[-1].isalnum() else ""

    def _pieces(self, text: str) -> list[int]:
        """The ids of the text alone. The name of a special token in it is text like any other."""
        return list(self._tokenizer.encode(storable(text), add_special_tokens=False, encode_special_tokens=True).ids)

    def _passage_ids(self, text: str) -> list[int]:
        room = self._files.window - len(self._opening) - len(self._closing)
        return (
            self._opening
            + self._pieces(self._files.passage_prefix + text + self._stop_after(text))[:room]
            + self._closing
        )

    def _encode_batch(self, batch: list[list[int]]) -> list[Encoded]:
        return [self._encoded(ids, states) for ids, states in zip(batch, self._run(batch), strict=True)]

    def _encoded(self, ids: list[int], states: Floats) -> Encoded:
        # A text of nothing but stop words keeps its first token, so that no passage is empty.
        telling = [position for position, piece in enumerate(ids) if piece not in self._silent] or [0]
        return Encoded(self._pooled(states), states[telling])

    def _run(self, batch: list[list[int]]) -> list[Floats]:
        ids, mask, types = np.zeros((3, len(batch), max(map(len, batch))), dtype=np.int64)
        for row, each in enumerate(batch):
            ids[row, : len(each)], mask[row, : len(each)] = each, 1
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}
        if self._bert:
            states = self._bert.run(ids, mask)
        else:
            states = self._session.run([self._output], {name: feed[name] for name in self._inputs})[0]
        if self._centre is not None:
            states -= self._centre
        return [states[row, : len(each)] for row, each in enumerate(batch)]

    def _pooled(self, states: Floats) -> Floats:
        pooling = self._files.pooling
        return unit(states.sum(axis=0) if pooling == "mean" else states[0 if pooling == "cls" else -1])


def meanwhile(encode: Callable[[], T]) -> Callable[[], T]:
    """Starts a short run of the model on another core. What it returns waits for the result."""
    try:
        return _helpers(os.getpid()).submit(encode).result
    except RuntimeError:  # no thread can be started, as when Python exits
        result = encode()
        return lambda: result


@cache
def _helpers(process: int) -> "Executor":
    """For each process, since a forked one has none of its parent's threads."""
    from concurrent.futures import ThreadPoolExecutor  # late, since importing it fails once Python exits

    return ThreadPoolExecutor(os.cpu_count(), "engram-encoder")


def onnx_runtime() -> Any:
    # Read at import. Without it, ONNX Runtime keeps a device id and reports to Microsoft as it starts.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows' own tracing, which ignores the variable
    return onnxruntime


def unit(vectors: Floats) -> Floats:
    units: Floats = vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors))[..., None], 1e-9)
    return units
