"""Coverage-guided fuzzing of one target of tests/support/fuzz_targets.py. It needs `pip install atheris`.

python scripts/fuzz.py markdown -max_total_time=60

The options are libFuzzer's. An input that fails is written to the working folder.
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
with atheris.instrument_imports(include=["engram"]):
    # Redaction loads its rules on first use.
    import engram.language.secrets.nearby  # noqa: F401
    from tests.support.fuzz_targets import TARGETS


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"Name one of: {', '.join(TARGETS)}.")
    (check, samples), here = TARGETS[sys.argv[1]], Path.cwd()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        (corpus := Path("corpus")).mkdir()
        for number, sample in enumerate(samples):
            (corpus / str(number)).write_text(sample, "utf-8")
        options = [sys.argv[0], str(corpus), f"-artifact_prefix={here}/", *sys.argv[2:]]
        atheris.Setup(options, lambda data: check(data.decode("utf-8", "replace")))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
