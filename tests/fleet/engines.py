"""PostgreSQL, Redis and OpenSearch on loopback. Each comes back on the same port with the same data."""

import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import urllib.request
import uuid
from contextlib import suppress
from pathlib import Path

from installation import eventually

# PostgreSQL and OpenSearch refuse to run as root.
NOBODY = pwd.getpwnam("nobody")
UNPRIVILEGED = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}

# Below the range of outgoing connections, so that none takes a port while its server is down.
PORTS = iter(random.sample(range(20000, 32000), 12000))


def free_port():
    for port in PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RuntimeError("no free port")


def program(name):
    found = shutil.which(name)
    assert found, f"{name} is not on PATH: tests/extended installs it"
    return Path(found)


class Server:
    """A process that can be ended and started again. `with` starts it, and kills it at the end."""

    stop_signal, kill_signal = signal.SIGTERM, signal.SIGKILL

    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def log(self):
        """Standard output and standard error, of every start."""
        return (self.folder / "log").read_text(errors="replace")

    def start(self, wait=True):
        """Does nothing to a server that runs."""
        if not self.running:
            with (self.folder / "log").open("a") as log:
                self.process = self.spawn(cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        if wait:
            eventually(f"{type(self).__name__} to be ready", self.is_ready, seconds=240)

    def is_ready(self):
        assert self.running, self.log
        with suppress(OSError):
            return self.answers()

    def stop(self):
        """An orderly end. Gives the exit code."""
        return self.end(self.stop_signal)

    def kill(self):
        """A crash."""
        self.end(self.kill_signal)

    def restart(self):
        self.stop()
        self.start()

    def end(self, how):
        if self.process:
            self.process.send_signal(how)
            return self.process.wait(timeout=120)


class Engine(Server):
    def __init__(self):
        # Other users cannot enter pytest's folders.
        super().__init__(Path(tempfile.mkdtemp(prefix="cordon-engine-")))
        if UNPRIVILEGED:
            os.chown(self.folder, NOBODY.pw_uid, NOBODY.pw_gid)

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)


class Postgres(Engine):
    # SIGQUIT ends the backends too, and the next start recovers as from a crash.
    stop_signal, kill_signal = signal.SIGINT, signal.SIGQUIT

    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self.programs = (debian[-1] if debian else program("initdb").resolve()).parent
        super().__init__()
        self.url = f"postgres://cordon@127.0.0.1:{self.port}"
        self.client = ["-h", "127.0.0.1", "-p", str(self.port), "-U", "cordon"]
        initdb = [self.programs / "initdb", "-D", "data", "-U", "cordon", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(initdb, cwd=self.folder, env={}, check=True, stdout=subprocess.DEVNULL, **UNPRIVILEGED)

    def spawn(self, **streams):
        settings = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-N", "300", "-c", "fsync=off"]
        return subprocess.Popen(
            [self.programs / "postgres", "-D", "data", *settings], env={}, **UNPRIVILEGED, **streams
        )

    def answers(self):
        return subprocess.run([self.programs / "pg_isready", "-q", *self.client, "-d", "postgres"]).returncode == 0

    def sql(self, statement, database_url=None):
        """The rows as text, one a line."""
        psql = [self.programs / "psql", "-XAtq", "-c", statement, database_url or f"{self.url}/postgres"]
        return subprocess.check_output(psql, text=True).strip()

    def new_database(self):
        """The URL of an empty database."""
        name = f"db_{uuid.uuid4().hex}"
        self.sql(f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"


class Redis(Engine):
    def __init__(self):
        self.program = program("redis-server")
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}"

    def spawn(self, **streams):
        settings = ["--bind", "127.0.0.1", "--port", str(self.port), "--appendonly", "yes", "--save", ""]
        return subprocess.Popen([self.program, *settings], **streams)

    def answers(self):
        return self.cli("ping") == "PONG"

    def cli(self, *command):
        answer = subprocess.run(["redis-cli", "-u", self.url, *command], capture_output=True, errors="replace")
        return answer.stdout.strip()


class OpenSearch(Engine):
    def __init__(self):
        launcher = program("opensearch")
        # The Java that was installed with it. The system's may be too old.
        installed, self.java_home = launcher.resolve().parents[1], launcher.with_name("java").resolve().parents[1]
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        # It writes into its own folder, so it runs from a copy.
        self.home = shutil.copytree(installed, self.folder / "opensearch")
        (self.home / "plugins").mkdir(exist_ok=True)
        if UNPRIVILEGED:
            if subprocess.run(["test", "-x", self.java_home / "bin/java"], **UNPRIVILEGED).returncode:
                self.java_home = shutil.copytree(self.java_home, self.folder / "java", ignore_dangling_symlinks=True)
            subprocess.run(["chown", "-R", f"{NOBODY.pw_uid}:{NOBODY.pw_gid}", self.folder], check=True)

    def spawn(self, **streams):
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": free_port(),
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        env = {
            "PATH": os.environ["PATH"],
            "OPENSEARCH_JAVA_HOME": str(self.java_home),
            "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
            "OPENSEARCH_TMPDIR": str(self.folder),
        }
        command = [self.home / "bin/opensearch", *(f"-E{name}={value}" for name, value in settings.items())]
        return subprocess.Popen(command, env=env, **UNPRIVILEGED, **streams)

    def answers(self):
        return urllib.request.urlopen(f"{self.url}/_cluster/health?wait_for_status=yellow&timeout=5s", timeout=30)
