"""Loads Engram once, and runs each of relay.py's commands in a fork. It ends when its standard input closes."""

import atexit
import gc
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import threading
import time
from contextlib import suppress


def warm_up():
    import engram.cli.app
    import engram.hooks.handler
    import engram.mcp.stdio

    with engram.Engram(store="warm.db", project=None) as memory:
        memory.remember_many([{"text": f"The kiln fires on {day}"} for day in ("Mondays", "Tuesdays")])
        memory.recall("When does the kiln fire?")
    gc.freeze()  # or a collection in a fork would copy every page


def next_link(listener):
    """Returns only in a fork, with a relay's connection."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        link, _ = listener.accept()
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return link
        link.close()
    os._exit(0)


def fork_and_watch(link):
    """Returns only in a further fork. This one tells the relay how that ended, or ends it if the relay has gone."""
    if not (command := os.fork()):
        return
    if link in select.select([link, os.pidfd_open(command)], [], [])[0]:
        os.kill(command, signal.SIGKILL)
    with suppress(OSError):
        link.send(bytes([os.waitstatus_to_exitcode(os.waitpid(command, 0)[1]) % 256]))
    os._exit(0)


def take_over(link):
    """Makes this process what the relay's would have been."""
    _, streams, *_ = socket.recv_fds(link, 1, 3)
    with link.makefile("rb") as request:
        sys.argv[1:], folder, variables = marshal.load(request)
    fork_and_watch(link)
    link.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin = sys.__stdin__ = os.fdopen(0, errors="surrogateescape", newline="\n", closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", errors="surrogateescape", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    time.tzset()


def run_command():
    """Ends as Python would, but without taking the modules apart, which would take longer than the command."""
    try:
        runpy.run_module("engram", run_name="__main__")
    except SystemExit as ending:
        if isinstance(ending.code, int):
            threading._shutdown()
            atexit._run_exitfuncs()
            sys.stderr.flush()
            os._exit(ending.code)
        raise


warm_up()
take_over(next_link(socket.socket(fileno=int(sys.argv[1]))))
run_command()
