"""A second machine, and the server on loopback that joins the two."""

import time

from tests.support.machines import bridge_under
from tests.support.nats import Server

from .machine import Machine, require


class Network:
    def __init__(self, home):
        self.home = home
        self.server = Server(home.folder / "nats", prefix=["setpriv", "--pdeathsig", "KILL"])
        home.children[self.server.pid] = self.server.process
        (home.folder / "far").mkdir()
        self.far = Machine(home.folder / "far", "far", home.records)
        self.far.checked = home.checked
        self.far.start_runtime()
        self.machines = home, self.far
        for machine in self.machines:
            machine.call("join", self.server.url)
        self.far.keep("barn")

    def processes(self):
        """By name: the two bridges, and all else of the far machine as last seen."""
        pids = {f"{machine.name} bridge": bridge_under(machine.runtime.pid) for machine in self.machines}
        pids |= {address: node["components"]["pid"] for address, node in self.far.nodes().items()}
        return pids | {"far runtime": self.far.runtime.pid}

    def pids(self):
        return [self.server.pid, *self.processes().values()]

    def kill_server(self, seconds):
        self.server.kill()
        time.sleep(seconds)
        self.server.start()
        self.home.children[self.server.pid] = self.server.process

    def leave_and_join(self, machine, seconds):
        machine.call("leave")
        time.sleep(seconds)
        machine.call("join", self.server.url)

    def close(self):
        self.far.runtime.terminate()
        self.far.wait_until_none(lambda: self.far.runtime.poll() is None and "the far runtime has not ended")
        require(self.far.runtime.returncode == 0, f"the far runtime ended with status {self.far.runtime.returncode}")
        self.server.kill()
