"""Hosts on cables to a hub, each in a network namespace and with a clock of its own.

A namespace has no name. It lasts while its holder does, and a holder ends when its pipe from the test closes.
"""

import contextlib
import os
import subprocess
from pathlib import Path

from .desk import next_line
from .nats import SYSTEM_PATH

HUB_ADDRESS = "10.0.0.1"
# Who is not root becomes it, inside a user namespace.
AS_ROOT, AS_THAT_ROOT = ([], []) if os.geteuid() == 0 else (["--map-root-user"], ["--user", "--preserve-credentials"])
TOOLS = os.environ | {"PATH": SYSTEM_PATH, "LD_PRELOAD": ""}


class Host:
    def __init__(self, unshare, clock_s=0):
        command = [*unshare, "--net", "--time", f"--monotonic={clock_s}", "sh", "-c", "echo inside; read -r line"]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=TOOLS)
        assert next_line(self.holder.stdout) == b"inside\n", "this machine lets no namespaces be made"
        pid = self.holder.pid
        self.prefix = ["nsenter", f"--target={pid}", *AS_THAT_ROOT, "--net", f"--time=/proc/{pid}/ns/time_for_children"]

    def run(self, script):
        subprocess.run([*self.prefix, "sh", "-ec", script], env=TOOLS, check=True)

    def bytes_sent(self):
        lines = Path(f"/proc/{self.holder.pid}/net/dev").read_text().splitlines()
        return next(int(line.partition(":")[2].split()[8]) for line in lines if "cable:" in line)

    def close(self):
        self.holder.communicate()


class Network:
    def __init__(self):
        self.hub, self.hosts = Host(["unshare", *AS_ROOT]), {}
        self.hub.run(f"ip link set lo up; ip address add {HUB_ADDRESS}/32 dev lo")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for host in (*self.hosts.values(), self.hub):
            host.close()

    def add(self, name, clock_s=0):
        """A host whose monotonic clock is `clock_s` ahead."""
        host = self.hosts[name] = Host([*self.hub.prefix, "unshare"], clock_s)
        subnet = f"10.0.{len(self.hosts)}"
        self.hub.run(f"""
            ip link add name {name} type veth peer name cable netns {host.holder.pid}
            ip address add {subnet}.1/24 dev {name}
            ip link set dev {name} up
        """)
        host.run(f"""
            ip address add {subnet}.2/24 dev cable
            ip link set dev cable up
            ip route add {HUB_ADDRESS} via {subnet}.1
        """)
        return host

    @contextlib.contextmanager
    def cut(self, name):
        """Neither end of a connection is told."""
        self.hub.run(f"ip link set dev {name} down")
        try:
            yield
        finally:
            self.hub.run(f"ip link set dev {name} up")

    @contextlib.contextmanager
    def slowed(self, name, rate):
        """Limits what that host sends."""
        self.hosts[name].run(f"tc qdisc add dev cable root tbf rate {rate} burst 16k latency 100ms")
        try:
            yield
        finally:
            self.hosts[name].run("tc qdisc del dev cable root")
