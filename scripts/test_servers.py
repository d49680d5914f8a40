"""Run a throwaway server on loopback, print its address, and remove it and its data on Ctrl-C.

python3 scripts/test_servers.py NAME [--durable]     --durable: flush to disk, as a real server does

The tests start their own through `running`. Install the programs first with scripts/test_tools.py.
"""

import os
import secrets
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

if __package__:
    from . import test_tools
else:
    import test_tools

_PATIENCE_SECONDS = 60


class Server:
    """One server process. A subclass gives `url` and `command`, and `prepare` and `is_ready` if it needs its own."""

    stop_signal = signal.SIGTERM
    environment = None  # this process's own

    def __init__(self, program, folder, durable):
        self.program, self.folder, self.durable = program, folder, durable
        self.port, self.secret = _free_port(), secrets.token_hex(16)
        self.log = folder / "log"
        self.process = None

    def prepare(self):
        pass

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self):
        """Also after `stop`, with the same data and address."""
        self.process = self.spawn(self.command())
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self.program.name} did not start:\n{self.log.read_text('utf-8')}")
            time.sleep(0.05)

    def stop(self, how=None):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how or self.stop_signal)
            self.process.wait(_PATIENCE_SECONDS)

    def restart(self):
        self.stop()
        self.start()

    def spawn(self, command):
        with self.log.open("ab") as log:
            wrapper, user = _unprivileged(self.program)
            words = [str(word) for word in (*wrapper, *command)]
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(words, cwd=self.folder, env=self.environment, **streams, **user)


class Postgres(Server):
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave

    @property
    def url(self):
        return self.url_of("postgres")

    def url_of(self, database):
        return f"postgresql://engram:{self.secret}@127.0.0.1:{self.port}/{database}"

    def prepare(self):
        (password := self.folder / "password").write_text(self.secret, "utf-8")
        password.chmod(0o644)
        options = "--username=engram --auth=scram-sha-256 --set=scram_iterations=1 --encoding=UTF8 --no-sync"
        # Real servers sort by language, not by code point, and the tests should meet that.
        options += " --locale=C --locale-provider=icu --icu-locale=en"
        if self.spawn([self.program.with_name("initdb"), *options.split(), f"--pwfile={password}", "data"]).wait():
            raise RuntimeError(f"initdb failed:\n{self.log.read_text('utf-8')}")

    def command(self):
        settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories="]
        settings += [] if self.durable else ["fsync=off", "full_page_writes=off"]
        return [self.program, "-D", "data", *(f"--{setting}" for setting in settings)]

    def is_ready(self):
        check = [self.program.with_name("pg_isready"), "--quiet", "--host=127.0.0.1", f"--port={self.port}"]
        return subprocess.run(check).returncode == 0

    def crash(self):
        """Stop without a checkpoint, so that the next start has to recover."""
        self.stop(signal.SIGQUIT)


class Meilisearch(Server):
    """Its key is `secret`."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def command(self):
        return [self.program, "--no-analytics", f"--http-addr=127.0.0.1:{self.port}", f"--master-key={self.secret}"]


class Ollama(Server):
    """It starts with no model. `add_model` takes a folder of safetensors weights."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def environment(self):
        own = {"HOME": str(self.folder), "TMPDIR": str(self.folder), "OLLAMA_HOST": f"127.0.0.1:{self.port}"}
        return {"PATH": os.defpath, "OLLAMA_NO_CLOUD": "1", **own}

    def command(self):
        return [self.program, "serve"]

    def add_model(self, name, weights):
        shutil.copytree(weights, self.folder / name)  # it follows no link out of the folder
        # With a thread for each of the host's cores, it crawls in a container that may use only a few.
        (self.folder / "Modelfile").write_text(f"FROM ./{name}\nPARAMETER num_thread 1\nPARAMETER seed 1\n", "utf-8")
        if self.spawn([self.program, "create", name]).wait():
            raise RuntimeError(f"ollama create failed:\n{self.log.read_text('utf-8')}")


# By the name of the tool in test_tools.py.
SERVERS = {
    "postgres": Postgres,
    "meilisearch": Meilisearch,
    "ollama": Ollama,
}


@contextmanager
def running(name, *, durable=False):
    """A started server with no data, which is gone when the block ends."""
    if not (program := test_tools.find(name)):
        raise RuntimeError(f"{name} is not installed. Run: python3 scripts/test_tools.py {name}")
    with tempfile.TemporaryDirectory(prefix=f"engram-{name}-") as folder:
        if user := _unprivileged(program)[1].get("user"):
            shutil.chown(folder, user)
        server = SERVERS[name](program, Path(folder), durable)
        try:
            server.prepare()
            server.start()
            yield server
        finally:
            server.stop()


def _unprivileged(program):
    """A command's prefix and Popen's arguments. PostgreSQL refuses to run as root, and no server here needs to."""
    if os.name == "nt" or os.geteuid():
        return [], {}
    if not all(folder.stat().st_mode & stat.S_IXOTH for folder in program.resolve().parents):
        # Another user could not reach the program, so root only takes another name.
        return [shutil.which("unshare", path=os.defpath) or "unshare", "--map-user=nobody"], {}
    import pwd

    return [], {"user": "nobody", "group": pwd.getpwnam("nobody").pw_gid, "extra_groups": []}


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def main(arguments):
    if not arguments or arguments[0] not in SERVERS or arguments[1:] not in ([], ["--durable"]):
        sys.exit(f"{__doc__}\nNames: {', '.join(SERVERS)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), running(arguments[0], durable="--durable" in arguments) as server:
            print(server.url, flush=True)
            if isinstance(server, Meilisearch):
                print(f"ENGRAM_MEILISEARCH_KEY={server.secret}", file=sys.stderr)
            server.process.wait()
    except (RuntimeError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1:])
