"""Two machines and their server, each in a network namespace, while the network and its ends fail."""

import contextlib
import os
import signal
from types import SimpleNamespace

import pytest

from support.desk import Desk, is_alive, wait_for
from support.machines import Source, bridge_of, end_streams, flowing
from support.nats import Server
from support.network import HUB_ADDRESS, Network

CLOCKS_S = {"garage": 1_000_000, "office": 5000}
SIZE = 4000


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site").resolve()
    with contextlib.ExitStack() as stack:
        network = stack.enter_context(Network())
        # The limit puts each bag in parts, so that a failure can fall between them.
        server = Server(folder / "server", "max_payload: 2048", host=HUB_ADDRESS, prefix=network.hub.prefix)
        stack.enter_context(server)
        desks = {name: Desk(folder / name, name, network.add(name, ahead).prefix) for name, ahead in CLOCKS_S.items()}
        for desk in desks.values():
            stack.callback(desk.close)
            desk.start_runtime()
            desk.call("join", server.url)
        yield SimpleNamespace(network=network, server=server, **desks)


@pytest.fixture
def site(shared_site):
    yield shared_site
    end_streams(shared_site.garage)
    end_streams(shared_site.office)


def test_timestamps_are_moved_onto_the_readers_clock(site):
    source, reader = flowing(site.garage, site.office, "timed", frames=[[4, 4]])
    reader.audit(source)
    # An estimate is off by half of a round trip at most, and a loaded machine makes that long.
    offset = pytest.approx((CLOCKS_S["office"] - CLOCKS_S["garage"]) * 1e9, abs=2e9)
    network = reader.link()["network"]
    assert network["clock_offset_ns"] == offset and network["round_trip_ns"] > 0
    for note in reader.notes():
        of_bag, of_frame = note.shifts
        assert of_bag == offset and of_frame == of_bag


def test_what_is_sent_while_the_readers_cable_is_cut_counts_as_dropped(site):
    source, reader = flowing(site.garage, site.office, "unheard", size=SIZE)
    with site.network.cut("office"):
        reader.wait_awaiting("no_machine", "no_server")  # whichever silence it notices first
        source.wait_unwanted()
        before = site.network.hosts["garage"].bytes_sent()
        source.wait_written(20)
        assert site.network.hosts["garage"].bytes_sent() - before < SIZE
    reader.wait_bags(20)
    dropped = reader.audit(source)
    assert dropped >= 20
    reader.wait_link(lambda link: link["network"]["lost"] == dropped, "the loss put down to the network")


def test_the_last_bags_before_a_pause_are_accounted_for_though_the_sources_cable_was_cut(site):
    source, reader = flowing(site.garage, site.office, "unsent", size=SIZE)
    with site.network.cut("garage"):
        reader.wait_awaiting("no_machine")
        source.hold()
    reader.audit(source)
    source.go()
    reader.wait_bags()
    reader.audit(source)


def test_a_killed_server_loses_only_what_is_counted(site):
    source, reader = flowing(site.garage, site.office, "unserved", size=SIZE)
    with site.garage.suspended(site.server.pid):
        source.wait_written(5)  # these die with the server
        site.server.kill()
    try:
        reader.wait_awaiting("no_server")
        source.wait_written(20)
    finally:
        site.server.start()
    reader.wait_bags(20)
    assert reader.audit(source) > 0


def test_a_killed_source_is_read_again_when_it_is_back(site):
    source, reader = flowing(site.garage, site.office, "mortal", size=SIZE)
    doomed = [site.garage.nodes("mortal")["numbered"]["pid"], bridge_of(site.garage)]
    os.kill(site.garage.runtime.pid, signal.SIGKILL)
    wait_for(lambda: not any(map(is_alive, doomed)), "the end of the runtime's children")
    reader.wait_awaiting("no_machine")
    before, notes = reader.settled_counts(), reader.notes()
    numbers = [note.i for note in notes]
    assert numbers == sorted(set(numbers)) and all(note.is_exact for note in notes)
    assert numbers[-1] < before["sent"] <= source.begun()

    (source.project / "go").unlink()
    site.garage.start_runtime()
    source = Source(site.garage, "mortal", size=SIZE)
    reader.wait_wired()
    before = reader.settled_counts()
    source.send(5)
    assert reader.audit(source, since=before) == 0
    reader.wait_link(lambda link: link["network"]["uncounted_gaps"] == 1, "the gap")
    [warning] = wait_for(
        lambda: [it for it in site.office.records("mortal") if "unknown number" in it["message"]], "word"
    )
    assert source.address in warning["message"]
    findings = site.office.ask("diagnose", "--stream", "mortal", "--json", status=None)["findings"]
    assert "uncounted_gap" in [finding["code"] for finding in findings]


def test_a_slow_network_never_holds_the_source_and_an_encoder_is_advised(site):
    source, reader = flowing(site.garage, site.office, "raw", frames=[[128, 96]])

    # It carries five frames a second, of a hundred. A source that it held would never get further ahead than its queue.
    with site.network.slowed("garage", "2mbit"):
        wait_for(lambda: source.calls() - len(reader.notes()) > 600, "the source's lead")
    assert site.garage.nodes("raw")["numbered"]["metrics"]["refused_bags_by_output_port"] == {"out": 0}
    assert reader.audit(source) > 0
    findings = site.office.ask("diagnose", "--json", status=None)["findings"]
    (advice,) = (finding["advice"] for finding in findings if finding["code"] == "raw_video_remote")
    assert "H264Encoder" in advice
