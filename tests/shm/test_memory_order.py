"""Spin checks the lock-free protocols under a weak memory model. See docs/internals/memory-order.md."""

import hashlib
import re
import subprocess
from pathlib import Path

import pytest

MODELS = Path(__file__).resolve().parent / "models"
SOURCES = MODELS.parents[2] / "src"
PROTOCOLS = ["ring", "wake_reader", "wake_writer", "frames"]

ALLOWED, FORBIDDEN = "weak_outcome", None
LITMUS = [
    ("message_passing", "release acquire", FORBIDDEN),
    ("message_passing", "relaxed acquire", ALLOWED),
    ("message_passing", "release relaxed", ALLOWED),
    ("fenced_message_passing", "release acquire", FORBIDDEN),
    ("fenced_message_passing", "acquire acquire", ALLOWED),
    ("fenced_message_passing", "release release", ALLOWED),
    ("store_buffering", "seq_cst seq_cst relaxed", FORBIDDEN),
    ("store_buffering", "seq_cst relaxed relaxed", ALLOWED),
    ("store_buffering", "acq_rel acq_rel relaxed", ALLOWED),
    ("store_buffering", "relaxed relaxed seq_cst", ALLOWED),  # C forbids it: memory.pml is weaker on purpose
    ("coherence", "relaxed", FORBIDDEN),
    ("release_sequence", "release", FORBIDDEN),
    ("release_sequence", "relaxed", ALLOWED),
    ("causality", "release", FORBIDDEN),
    ("causality", "relaxed", ALLOWED),
    ("independent_reads", "seq_cst", FORBIDDEN),
    ("independent_reads", "acq_rel", ALLOWED),
    ("increments", "relaxed", FORBIDDEN),
    ("exchanges", "relaxed", FORBIDDEN),
    ("marked_load", "release acquire", FORBIDDEN),
    ("marked_load", "relaxed acquire", ALLOWED),
]


def text_of(model):
    return (MODELS / f"{model}.pml").read_text()


def mutations_of(model):
    """Each name in the model's mtype, with the fault that it must give."""
    lines = re.search(r"^mtype = \{\n(.*?)\n\};", text_of(model), re.M | re.S)[1].splitlines()
    return [re.fullmatch(r" +(\w+),? +// gives (\w+)", line).groups() for line in lines]


def run(folder, *command):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def search(folder, model, depth=10_000, megabytes=1024, **defines):
    """The first fault that Spin finds, or None when it has been through every state."""
    run(folder, "spin", *(f"-D{name}={value}" for name, value in defines.items()), "-a", MODELS / f"{model}.pml")
    run(folder, "gcc", "-O0", "-w", "-DSAFETY", f"-DMEMLIM={megabytes}", "-o", "pan", "pan.c")
    report = run(folder, "./pan", "-n", "-w20", f"-m{depth}")
    print(report)
    if fault := re.search(r"^pan:1: assertion violated +!\((\w+)\)", report, re.M):
        return fault[1]
    # pan exits with 0 and counts no error when it runs out of depth or memory.
    assert not re.search("too small|MEMLIM|out of memory|not completed", report), "the search was cut short"
    assert "Full statespace search" in report and ", errors: 0\n" in report
    return None


@pytest.mark.parametrize(("shape", "orders", "outcome"), LITMUS)
def test_the_memory_model_allows_and_forbids(tmp_path, shape, orders, outcome):
    assert search(tmp_path, "litmus", SHAPE=shape, **dict(zip("ABC", orders.split(), strict=False))) == outcome


@pytest.mark.parametrize("model", PROTOCOLS)
def test_a_protocol_has_no_fault(tmp_path, model):
    assert search(tmp_path, model) is None


@pytest.mark.parametrize(
    ("model", "mutation", "fault"), [(model, *mutation) for model in PROTOCOLS for mutation in mutations_of(model)]
)
def test_a_mutation_gives_its_fault(tmp_path, model, mutation, fault):
    assert search(tmp_path, model, MUTATION=mutation, ONLY=fault) == fault


@pytest.mark.parametrize("limit", [{"depth": 20}, {"megabytes": 12}], ids=["depth", "memory"])
def test_a_search_that_is_cut_short_is_no_pass(tmp_path, limit):
    with pytest.raises(AssertionError, match="cut short"):
        search(tmp_path, "wake_reader", **limit)


def digest_of(file, function):
    """Of a C function's code, whatever its comments and layout."""
    code = re.search(rf"^\w[^\n;(]*\b{function}\([^;{{]*\{{$.*?^\}}$", (SOURCES / file).read_text(), re.M | re.S)
    assert code, f"src/{file} has no {function}"
    return hashlib.sha256(re.sub(r"//.*|\s", "", code[0]).encode()).hexdigest()[:8]


@pytest.mark.parametrize("model", PROTOCOLS)
def test_the_c_is_what_the_model_mirrors(model):
    mirrored = re.findall(r"^// mirrors (\S+) (\w+) (\w+)$", text_of(model), re.M)
    assert mirrored
    changed = [
        f"// mirrors {file} {function} {now}"
        for file, function, digest in mirrored
        if (now := digest_of(file, function)) != digest
    ]
    assert not changed, f"The C has changed. Make {model}.pml follow it, then put in:\n" + "\n".join(changed)
