"""Runs a BERT model from its published weights, where no ONNX file of it is to be had."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


class Bert:
    """The file is mapped, not read: most of it is a row for each token, and a user's languages touch few."""

    def __init__(self, weights: Path) -> None:
        self._shape = json.loads(weights.with_name("config.json").read_bytes())
        if (self._shape["model_type"], self._shape["hidden_act"]) != ("bert", "gelu"):
            raise ValueError("it is not BERT, so it needs an ONNX file")
        data = np.asarray(np.memmap(weights, np.uint8, "r"))
        start = 8 + int.from_bytes(data[:8].tobytes(), "little")
        self._tensors = {
            name: data[start:][slice(*each["data_offsets"])].view("<f4").reshape(each["shape"])
            for name, each in json.loads(data[8:start].tobytes()).items()
            if each.get("dtype") == "F32"
        }

    def run(self, ids: NDArray[np.int64], mask: NDArray[np.int64]) -> Floats:
        """A vector for each token of each row."""
        word, position, segment = (
            self._tensors[f"embeddings.{each}_embeddings.weight"] for each in ("word", "position", "token_type")
        )
        states = self._normal("embeddings", word[ids] + position[: ids.shape[1]] + segment[0])
        padding = (mask[:, None, None] - 1).astype(np.float32) * 1e4
        for layer in (f"encoder.layer.{number}" for number in range(self._shape["num_hidden_layers"])):
            states += self._linear(f"{layer}.attention.output.dense", self._attended(layer, states, padding))
            states = self._normal(f"{layer}.attention.output", states)
            wide = self._linear(f"{layer}.intermediate.dense", states)
            wide *= 0.5 + 0.5 * np.tanh(wide * (0.7978846 + 0.0356774 * wide * wide))  # GELU
            states = self._normal(f"{layer}.output", states + self._linear(f"{layer}.output.dense", wide))
        return states

    def _attended(self, layer: str, states: Floats, padding: Floats) -> Floats:
        by_head = (*states.shape[:2], self._shape["num_attention_heads"], -1)
        query, key, value = (
            self._linear(f"{layer}.attention.self.{each}", states).reshape(by_head).swapaxes(1, 2)
            for each in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / math.sqrt(key.shape[3]) + padding
        shares = np.exp(scores - scores.max(axis=3, keepdims=True))
        mixed: Floats = shares @ value / shares.sum(axis=3, keepdims=True)
        return mixed.swapaxes(1, 2).reshape(states.shape)

    def _linear(self, name: str, states: Floats) -> Floats:
        rows = states.reshape(-1, states.shape[2]) @ self._tensors[f"{name}.weight"].T + self._tensors[f"{name}.bias"]
        return np.reshape(rows, (*states.shape[:2], -1))

    def _normal(self, name: str, states: Floats) -> Floats:
        centred = states - states.mean(axis=2, keepdims=True)
        scaled = centred / np.sqrt(np.square(centred).mean(axis=2, keepdims=True) + self._shape["layer_norm_eps"])
        normal: Floats = scaled * self._tensors[f"{name}.LayerNorm.weight"] + self._tensors[f"{name}.LayerNorm.bias"]
        return normal
