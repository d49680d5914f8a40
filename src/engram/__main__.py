"""The `engram` command. It starts many times a minute, so it imports nothing until it knows what is asked."""

import io
import os
import sys


def main() -> None:
    _prepare_output()
    try:
        from engram.cli.app import app

        app.main(prog_name="engram", windows_expand_args=False)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        _drop_unwritable_output()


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
