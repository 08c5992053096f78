"""A load, a reload and a store, with one step in the runtime failing. `./x faults` leaves out no allocation."""

import pytest

from support.faults import TRIALS

# A prime, so that it falls in step with no loop. A store has far fewer allocations.
STRIDES = {"load": 101, "reload": 101, "store": 7}
# If the runtime came to make these by other calls, the shim would miss them and the sweep would prove nothing.
STORING = {"accept4", "open", "write", "fsync", "rename", "sendmsg", "malloc"}
LOADING = STORING | {"pipe2", "socketpair", "clone", "eventfd", "memfd_create", "ftruncate", "mmap"}


@pytest.mark.parametrize("request_name", TRIALS)
def test_whichever_step_fails_one_stream_runs_whole_and_nothing_is_left(bare_desk, request_name):
    trial = TRIALS[request_name](bare_desk)
    results = trial.sweep("descriptor") + trial.sweep("write") + trial.sweep("allocation", STRIDES[request_name])
    assert {call for call, _ in results} >= (STORING if request_name == "store" else LOADING)
    assert results["rename", True] == 1 and not results["rename", False]
    bare_desk.runtime.terminate()
    assert bare_desk.runtime.wait() == 0
