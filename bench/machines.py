"""A NATS server on loopback, and runtimes that have joined it as machines."""

import contextlib
import http.client
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bench.work import Job
from tests.support.machines import bridge_under
from tests.support.nats import Server
from tools.private_runtime import Failure, PrivateRuntime, end


class Machine(PrivateRuntime):
    def __init__(self, job: Job, name: str) -> None:
        super().__init__(Path(job.folder, name))
        self.folder.mkdir(mode=0o700)
        self.name = name
        self.env |= {"TATOLAB_MACHINE": name, "BENCH_JOB": job.to_text()}

    def await_that(self, condition: Callable[[], object], what: str) -> None:
        if not self.wait_until(condition):
            raise Failure(f"{what} did not happen on the machine {self.name}")

    def join(self, url: str) -> None:
        self.start("runtime")
        self.await_that(lambda: self.ask("tatolab streams --json")["runtime"], "the runtime's start")
        self.shell(f"tatolab join {url}")
        self.pid = next(iter(self.children)).pid
        self.bridge: int = bridge_under(self.pid)

    def run(self, function: str, *options: str, **variables: str) -> None:
        """Its one stream has its name. Returns once every node runs and every link is wired."""
        self.start(
            "run", "--name", self.name, *options, f"bench/contenders/tatolab_machines.py:{function}", **variables
        )
        self.await_that(lambda: self.ask("tatolab streams --json")["streams"], "the stream's load")

        def states() -> set[str]:
            graph = self.graph()
            return {each["state"] for each in [*graph["links"], *(node["components"] for node in graph["nodes"])]}

        self.await_that(lambda: states() <= {"Running", "wired"}, "the wiring")

    def graph(self) -> Any:
        return self.ask(f"tatolab graph --stream {self.name}")

    def close(self) -> None:
        for child in reversed(self.children):
            end(child)


class Site:
    def __init__(self, job: Job, stack: contextlib.ExitStack) -> None:
        self.job, self.stack = job, stack
        self.server = stack.enter_context(Server(Path(job.folder, "server"), 'http: "127.0.0.1:-1"'))

    def machine(self, name: str) -> Machine:
        machine = Machine(self.job, name)
        self.stack.callback(machine.close)
        machine.join(self.server.url)
        return machine

    def go(self) -> None:
        Path(self.job.folder, "go").touch()

    def first_connection(self) -> Any:
        """The server's counts for the machine that joined first. `in_msgs` and `in_bytes` are what that sent."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.ports["monitoring"])) as monitor:
            monitor.request("GET", "/connz?sort=cid")
            return json.load(monitor.getresponse())["connections"][0]


@contextlib.contextmanager
def open_site(job: Job) -> Iterator[Site]:
    with contextlib.ExitStack() as stack:
        yield Site(job, stack)
