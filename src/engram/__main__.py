"""The `engram` command. It starts many times a minute, so it imports nothing until it knows what is asked."""

import gc
import io
import os
import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"]:
        _hook(sys.argv[2:])
    gc.set_threshold(20_000)  # importing makes many objects and no garbage
    _prepare_output()
    try:
        from engram.cli.app import app

        app.main(prog_name="engram", windows_expand_args=False)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        _drop_unwritable_output()
        gc.freeze()  # spares the exit a walk through every imported object


def _hook(arguments: list[str]) -> None:
    """Returns only for a person. A client must never get click's 2 for a usage error, which blocks the prompt."""
    if "--help" in arguments or "-h" in arguments or os.isatty(0):
        return
    from engram.hooks.entry import run

    words = [part for each in arguments for part in (each.split("=", 1) if each.startswith("--") else [each])]
    options = {}
    for name in ("--store", "--agent"):
        if name in words[:-1]:
            options[name[2:]] = words.pop(words.index(name) + 1)
    run(next((word for word in words if not word.startswith("-")), ""), **options)


def _prepare_output() -> None:
    """Programs get UTF-8 whatever the code page; a terminal keeps its own, with escapes for what it cannot show."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def _drop_unwritable_output() -> None:
    """Python would try it again at exit, and report a second time what has been reported."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


if __name__ == "__main__":
    main()
