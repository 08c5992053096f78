"""A short chaos run, and that the checks of the chaos run and the soak can fail."""

import os
import subprocess
import sys

import pytest

from support.desk import BUILD, REPOSITORY
from tests.chaos import machine, processes, soak
from tests.chaos.project import cargo
from tools.private_runtime import Failure


def test_streams_survive_every_kind_of_fault():
    command = [sys.executable, "-m", "tests.chaos.chaos", "--seed", "1", "--faults", "100"]
    env = dict(os.environ, TATOLAB_BUILD=str(BUILD))
    done = subprocess.run(command, cwd=REPOSITORY, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Survived 100 faults" in done.stdout
    for signal in ("SIGKILL", "SIGSTOP"):
        for victim in ("a node", "a tap or exchange", "dev", "the runtime"):
            assert f"{signal} to {victim}\n" in done.stdout
    assert "save under dev\n" in done.stdout


def test_only_descendants_are_signalled():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        assert processes.send(child.pid, 0)
    assert not processes.send(child.pid, 0)
    assert not processes.send(os.getpid(), 0)


@pytest.mark.parametrize("change", [{"turn": 8}, {"number": 14}, {"data": cargo.data_of(13)[:-1] + b"?"}])
def test_a_changed_bag_is_noticed(change):
    bag = {"number": 13, "turn": 7, "life": 1, "data": cargo.data_of(13)}
    bag["checksum"] = cargo.checksum(bag)
    assert cargo.is_whole(bag)
    assert not cargo.is_whole(bag | change)


@pytest.mark.parametrize(
    ("counts", "words"), [((9, 6, 0, 2), "do not add up"), ((9, 6, 1, 2), "lossless"), ((4, 4, 0, 0), "went back")]
)
def test_wrong_counts_are_noticed(counts, words):
    def link(*numbers):
        metrics = dict(zip(("sent", "received", "dropped", "queued"), numbers, strict=True))
        return {"id": "L", "delivery_profile": "lossless", "capacity": 4, "metrics": metrics}

    reader = {"state": "Running", "restarts": 0, "metrics": {"dropped_bags_by_link": {"L": counts[2]}}}
    with pytest.raises(Failure, match=words):
        machine.check_link(link(*counts), link(5, 5, 0, 0), {"components": reader})


def test_the_soak_tells_a_slow_leak_from_a_passing_peak():
    assert not soak.is_flat("private", [10_000_000 + 500 * second for second in range(900)])
    assert not soak.is_flat("descriptors", [12] * 500 + [13] * 400)
    assert soak.is_flat("private", [10_000_000 + 5_000_000 * (second % 10 == 9) for second in range(900)])
