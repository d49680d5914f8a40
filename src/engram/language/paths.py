"""Tells whether a word is a file's name, and whether a path leaves the checkout."""

import re

EXTENSIONS = frozenset(
    """
    bash bat c cc cfg cjs conf cpp cs css csv dart env erb ex exs go gradle graphql h hpp html ini ipynb java js json
    jsonc jsonl jsx kt lock lua md mdx mjs mk nix php proto ps1 py pyi rb rs rst scala scss sh sql svelte swift tf toml
    ts tsx txt vue xml yaml yml zig zsh
    """.split()
)
BARE_FILES = frozenset({"Dockerfile", "Gemfile", "Jenkinsfile", "Justfile", "Makefile", "Procfile"})
_FILE = re.compile(rf".*\w\.(?:{'|'.join(sorted(EXTENSIONS))})|\.[a-z][\w.-]{{2,}}")
_PRODUCT = re.compile(r"[A-Z][a-z]+\.js|(?:node|next|vue|nuxt|three|d3)\.js")
_OUTSIDE = re.compile(r"[~/$\\]|[A-Za-z]:|(?:.*/)?\.\.(?:/|$)")


def is_file_name(word: str) -> bool:
    base = word.rpartition("/")[2]
    return (base in BARE_FILES or _FILE.fullmatch(base) is not None) and not _PRODUCT.fullmatch(word)


def is_outside(path: str) -> bool:
    return _OUTSIDE.match(path.replace("\\", "/")) is not None
