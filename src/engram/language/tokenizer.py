"""From text to a model's token ids. BERT's WordPiece is done here, so that the default model needs no extra."""

import json
import string
import unicodedata
from pathlib import Path
from typing import Any, Protocol

from engram.core.errors import MissingExtra
from engram.core.installation import how_to_add

_BERT = {"normalizer": "BertNormalizer", "pre_tokenizer": "BertPreTokenizer", "model": "WordPiece"}
_IDEOGRAPHS = (
    *(range(0x3400, 0x4DC0), range(0x4E00, 0xA000), range(0xF900, 0xFB00), range(0x20000, 0x2A6E0)),
    *(range(0x2A700, 0x2B820), range(0x2B920, 0x2CEB0), range(0x2F800, 0x2FA20)),
)
_UNSEEN = ("Cc", "Cf", "Co", "Cs")
_REMEMBERED_CHARACTERS = 20_000


class Tokenizer(Protocol):
    size: int
    opening: list[int]
    closing: list[int]
    """With `opening`, the ids that the model expects around a text."""

    def pieces(self, text: str) -> list[int]:
        """The ids of the text alone. The name of a special token in it is text like any other."""


def load_tokenizer(path: Path) -> Tokenizer:
    recipe = json.loads(path.read_bytes())
    return WordPiece(recipe) if _is_plain_bert(recipe) else AnyTokenizer(path)


class WordPiece:
    def __init__(self, recipe: dict[str, Any]) -> None:
        model, framing = recipe["model"], recipe["post_processor"]
        self._ids: dict[str, int] = model["vocab"]
        self._unknown, self._prefix = self._ids[model["unk_token"]], model["continuing_subword_prefix"]
        self._longest_word, self._longest_piece = model["max_input_chars_per_word"], max(map(len, self._ids))
        self._spellings = _Spellings(recipe["normalizer"])
        self.size = len(self._ids)
        first, _, last = framing["single"]
        self.opening, self.closing = (
            framing["special_tokens"][end["SpecialToken"]["id"]]["ids"] for end in (first, last)
        )

    def pieces(self, text: str) -> list[int]:
        return [piece for word in text.translate(self._spellings).split() for piece in self._of_word(word)]

    def _of_word(self, word: str) -> list[int]:
        """The longest known piece first. A word with any unknown part is unknown as a whole."""
        if len(word) > self._longest_word:
            return [self._unknown]
        found, prefix = [], ""
        while word:
            for end in range(min(len(word), self._longest_piece), 0, -1):
                if (piece := self._ids.get(prefix + word[:end])) is not None:
                    break
            else:
                return [self._unknown]
            found.append(piece)
            word, prefix = word[end:], self._prefix
        return found


class AnyTokenizer:
    """Whatever Hugging Face's library can read."""

    def __init__(self, path: Path) -> None:
        try:
            import tokenizers
        except ImportError:
            raise MissingExtra(f"This model needs the tokenizers library. {how_to_add('tokenizers')}") from None
        recipe = tokenizers.Tokenizer.from_file(str(path))
        recipe.padding = recipe.truncation = None
        self._compiled = recipe.compile()
        self.size = self._compiled.get_vocab_size()
        framed, bare = list(self._compiled.encode("a").ids), self.pieces("a")
        self.opening, self.closing = framed[: framed.index(bare[0])], framed[framed.index(bare[0]) + len(bare) :]

    def pieces(self, text: str) -> list[int]:
        return list(self._compiled.encode(text, add_special_tokens=False, encode_special_tokens=True).ids)


class _Spellings(dict[int, str]):
    """For `str.translate`: how BERT writes each character, with spaces around one that is a word by itself."""

    def __init__(self, rules: dict[str, Any]) -> None:
        self._lowers, self._parts_ideographs = rules["lowercase"], rules["handle_chinese_chars"]
        self._strips_accents = self._lowers if rules["strip_accents"] is None else rules["strip_accents"]

    def __missing__(self, code: int) -> str:
        spelling = self._spelt(chr(code))
        if len(self) < _REMEMBERED_CHARACTERS:
            self[code] = spelling
        return spelling

    def _spelt(self, character: str) -> str:
        if character == "\ufffd" or (unicodedata.category(character) in _UNSEEN and character not in "\t\n\r"):
            return ""
        stands_alone = self._parts_ideographs and any(ord(character) in block for block in _IDEOGRAPHS)
        text = f" {character} " if stands_alone else character
        if self._strips_accents:
            text = "".join(each for each in unicodedata.normalize("NFD", text) if unicodedata.category(each) != "Mn")
        return "".join(f" {each} " if _is_mark(each) else each for each in (text.lower() if self._lowers else text))


def _is_mark(character: str) -> bool:
    return character in string.punctuation or unicodedata.category(character).startswith("P")


def _is_plain_bert(recipe: dict[str, Any]) -> bool:
    template = (recipe.get("post_processor") or {}).get("single", [])
    return (
        all((recipe.get(step) or {}).get("type") == kind for step, kind in _BERT.items())
        and recipe["normalizer"]["clean_text"]
        and all(token["special"] for token in recipe["added_tokens"])
        and [kind for part in template for kind in part] == ["SpecialToken", "Sequence", "SpecialToken"]
    )
