"""A short chaos run, and that the checks of the chaos run and the soak can fail."""

import os
import subprocess
import sys

import pytest

from support.desk import BUILD, REPOSITORY
from tests.chaos import ledger, machine, processes, recorder, soak
from tests.chaos.project import cargo
from tools.private_runtime import Failure


def test_streams_survive_every_kind_of_fault():
    command = [sys.executable, "-m", "tests.chaos.chaos", "--seed", "1", "--faults", "50"]
    env = dict(os.environ, TATOLAB_BUILD=str(BUILD))
    done = subprocess.run(command, cwd=REPOSITORY, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Survived 50 faults" in done.stdout
    for signal in ("SIGKILL", "SIGSTOP"):
        victims = "a node", "an async node", "a replica", "a dispatcher", "a script", "a tap or exchange"
        for victim in (*victims, "dev", "the runtime", "a bridge", "the server"):
            assert f"{signal} to {victim}\n" in done.stdout
    for fault in (
        "save under dev",
        "save that touches some nodes",
        "set of a live value",
        "set that restarts a node",
        "set of a wrong value",
        "reload of a kept stream",
        "orderly restart of the runtime",
        "leave and join",
        "SIGKILL to the recorder",
        "deletion of a recording",
        "deletion of clips",
        "full disk under clips and recordings",
        "full disk under kept streams",
    ):
        assert f"{fault}\n" in done.stdout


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
        machine.check_link(link(*counts), link(5, 5, 0, 0), {"components": reader}, has_reader_died=False)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"dropped": 2}, "lost and not counted"),
        ({"dropped": 1, "in_doubt": 1}, "lost and not counted"),
        ({"dropped": 2, "source_runtime": 1}, "lost and not counted"),
        ({"dropped": 4, "in_doubt": 1}, "more were counted"),
        ({"dropped": 2, "replicas_killed": 1}, "lost and not counted"),
        ({"dropped": 5, "replicas_killed": 1}, "more were counted"),
        ({"gaps": 1}, "its source ran on"),
    ],
)
def test_a_loss_that_is_miscounted_is_noticed(change, words):
    before, now = ledger.Entry(0, 0, 0), ledger.Entry(written=10, seen=7, in_doubt=0, dropped=3)
    assert ledger.judge("link", before, now) == 3
    with pytest.raises(Failure, match=words):
        ledger.judge("link", before, now._replace(**change))


def test_a_recording_may_lack_only_what_it_counts_or_a_kill_left_in_doubt():
    recorder.check_sequence("a/b/c", last=4, turn=8, dropped=2, in_doubt={5})
    for dropped, in_doubt in (2, {4, 8}), (4, {5}):
        with pytest.raises(Failure, match="from bag 4 to 8"):
            recorder.check_sequence("a/b/c", 4, 8, dropped, in_doubt)


def test_the_soak_tells_a_slow_leak_from_a_passing_peak():
    assert not soak.is_flat("private", [10_000_000 + 500 * second for second in range(900)])
    assert not soak.is_flat("descriptors", [12] * 500 + [13] * 400)
    assert soak.is_flat("private", [10_000_000 + 5_000_000 * (second % 10 == 9) for second in range(900)])


@pytest.mark.parametrize("leak", [0, 600])
def test_the_soak_sees_a_small_leak_among_large_passing_blocks(leak):
    """Each line stands for a second, in which the process leaks that many bytes."""
    program = f"""if True:
        import random, sys
        leaked, rng = [], random.Random(0)
        for _ in sys.stdin:
            blocks = [b"x" * rng.randrange(900_000) for _ in range(5)]
            leaked.append(bytearray({leak}))
            del blocks
            print(flush=True)
    """
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    env = os.environ | soak.PROMPT_MALLOC | {"LD_PRELOAD": ""}
    samples = []
    with subprocess.Popen([sys.executable, "-c", program], env=env, **options) as child:
        for _ in range(900):
            child.stdin.write(b"\n")
            assert child.stdout.readline()
            samples.append(processes.private_bytes(child.pid))
    assert soak.is_flat("private", samples) == (not leak)
