"""Streams that read each other through a real NATS server, on loopback."""

import contextlib
import os
import random
import re
import signal
from types import SimpleNamespace

import pytest

from support.desk import Desk, wait_for
from support.footage import KEEPER, ffmpeg, kept_frames, number_of
from support.machines import Reader, Source, bridge_of, end_streams, flowing, listing_with
from support.nats import Server
from support.nats_client import Wire

MAX_PAYLOAD = 16384


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site").resolve()
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Server(folder / "server", f"max_payload: {MAX_PAYLOAD}"))
        desks = {name: Desk(folder / name, name) for name in ("garage", "office", "attic")}
        for desk in desks.values():
            stack.callback(desk.close)
            desk.start_runtime()
            desk.call("join", server.url)
        yield SimpleNamespace(server=server, desks=desks.values(), **desks)


@pytest.fixture
def site(shared_site):
    """Three joined machines with no streams."""
    yield shared_site
    for desk in shared_site.desks:
        end_streams(desk)


def numbers_on(wire, mark):
    return [int(number) for number in re.findall(rb"<%s (\d+)>" % mark.encode(), wire.everything())]


def test_bags_and_nested_frames_arrive_exact_whatever_the_servers_limit(site):
    # The reader's machine has frames of its own, under the IDs that the source's have at home.
    site.office.launch("own", 'b.connect(b.add(Noise).output("out"), b.add(Drain).input("inp"))')
    site.office.wait_flowing("own", "drain")
    frames = [[3, 5], [97, 61]]
    source, reader = flowing(site.garage, site.office, "large", size=3 * MAX_PAYLOAD + 1, frames=frames)
    reader.audit(source)
    notes, link = reader.notes(), reader.link()
    assert all(note.frames == frames for note in notes)
    ids = [pair for note in notes for pair in note.ids]
    assert len({here for _, here in ids}) == len(ids) and any(at_home != here for at_home, here in ids)
    assert link["source"] == {"machine": "garage", "stream": "large", "node": "numbered", "port": "out"}
    size = len(notes) * (3 * MAX_PAYLOAD + 4 * 97 * 61)
    reader.wait_link(lambda link: link["network"]["frames"] and link["network"]["bytes"] > size, "the count of bytes")


def test_the_last_bags_of_a_stream_that_ends_still_arrive(site):
    nodes = """
        @node(interval_ms=10)
        class Burst(Ticker):
            def process(self, ctx):
                for _ in range(200 * os.path.exists("go")):
                    super().process(ctx)
    """
    wiring = 'b.expose(b.add(Burst, name="numbered", config={"limit": 200}).output("out"), Exposure.PUBLIC)'
    run = site.garage.launch("brief", wiring, nodes)
    wiring = """
        drain = b.add(Drain, config={"file": "seen"})
        b.connect(b.remote_output("garage/brief/numbered/out"), drain.input("inp"), capacity=200)
    """
    seen = site.office.launch("brief", wiring).project / "seen"
    wait_for(lambda: site.office.link("brief", "drain")["state"] == "wired", "the wiring")
    (run.project / "go").touch()
    assert run.wait(30) == 0
    wait_for(lambda: seen.read_text() == "".join(f"{number}\n" for number in range(200)), "every bag")


def test_only_what_is_public_and_read_leaves_its_machine(site):
    more = (
        'b.expose(b.add(Ticker, name="unlisted-private").output("out"))\n'
        'b.add(Ticker, name="unlisted-internal", config={"unlisted-setting": 1})'
    )
    with Wire(site.server) as wire:
        source = Source(site.garage, "porch", more, mark="open")
        source.go()
        listing = listing_with(site.office, site.garage)
        assert source.address in listing and "unlisted" not in listing
        source.wait_written(30)
        assert numbers_on(wire, "open") == []

        reader = Reader(site.office, "porch", source.address)
        reader.wait_bags()
        assert numbers_on(wire, "open")

        for flags in [], ["--remove"]:  # private, then internal
            written = source.hold()
            site.garage.call("expose", "porch", "numbered", "out", *flags)
            source.go()
            reader.wait_awaiting("not_exposed")
            source.wait_written(30)
            assert max(numbers_on(wire, "open")) < written
            listing = listing_with(site.office, site.garage)
            assert "garage" in listing and "porch" not in listing

            # Nor do the bags of that time leave afterwards.
            withheld = range(written, source.hold())
            site.garage.call("expose", "porch", "numbered", "out", "--public")
            source.go()
            reader.wait_bags()
            assert not set(withheld) & set(numbers_on(wire, "open"))

        end_streams(site.office)
        source.wait_unwanted()
        written = source.begun()
        source.wait_written(30)
        assert max(numbers_on(wire, "open")) < written
        assert b"unlisted" not in wire.everything()


def test_an_output_is_sent_once_for_all_its_readers(site):
    with Wire(site.server) as wire:
        source = Source(site.garage, "popular", mark="once")
        readers = [Reader(desk, name, source.address) for desk in (site.office, site.attic) for name in ("a", "b")]
        for reader in readers:
            reader.wait_wired()
        source.send(20)
        assert [reader.audit(source) for reader in readers] == [0, 0, 0, 0]
        assert numbers_on(wire, "once") == list(range(source.hold()))

    # Those that leave take nothing from the one that stays.
    end_streams(site.attic)
    site.office.call("stop", "a")
    source.send(20)
    assert readers[1].audit(source) == 0


def test_rubbish_on_every_subject_harms_nothing(site):
    bridges = [bridge_of(desk) for desk in site.desks]
    chance = random.Random(1)
    with Wire(site.server) as wire:
        source, reader = flowing(site.garage, site.office, "target", size=MAX_PAYLOAD)
        site.office.call("machines")
        # The latest of each length stands for a kind of message.
        samples = {(message.subject, len(message.body)): message for message in wire.messages()}.values()
        assert any(b"<bag " in body for _, body in samples)
        for subject, body in samples:
            stumps = [body[:length] for length in range(min(len(body), 100))]
            noise = [chance.randbytes(size) for size in (1, 7, 64, 200, MAX_PAYLOAD)]
            repeats = [body] * (b"<bag " in body)
            for rubbish in (*stumps, *noise, *repeats, b"\xff" * 200, bytes(200), b"[" * 5000, b"{}", b"null"):
                wire.publish(subject, rubbish)
            wire.publish(subject, b'{"op": "stop", "stream": "target"}', reply=b"answer")
        wire.messages()
    reader.wait_bags(20)
    reader.audit(source)
    assert all(bridges) and [bridge_of(desk) for desk in site.desks] == bridges
    assert source.address in listing_with(site.office, site.garage)


def test_a_killed_bridge_comes_back_and_what_it_missed_is_counted(site):
    source, reader = flowing(site.garage, site.office, "steady")
    for desk in site.garage, site.office:
        killed = bridge_of(desk)
        os.kill(killed, signal.SIGKILL)
        wait_for(lambda: bridge_of(desk) not in (None, killed), "a new bridge")  # noqa: B023
        reader.wait_bags(20)
        reader.audit(source)
        source.go()


def test_h264_is_decoded_and_recorded_on_another_machine(site):
    nodes = """
        @node(interval_ms=20)
        class Shades(Noise):
            def process(self, ctx):
                if os.path.exists("go") and self.index < 30:
                    frame = ctx.new_frame(64, 48)
                    with frame.cpu() as pixels:
                        pixels[:] = 10 + 4 * self.index
                    ctx.outputs.write("out", frame)
                    self.index += 1
                elif self.index:
                    ctx.finish()
    """
    sending = """
        encoder = b.add(H264Encoder, name="encoder")
        b.connect(b.add(Shades).output("out"), encoder.input("video"), delivery_profile="lossless")
        b.expose(encoder.output("encoded_video"), Exposure.PUBLIC)
    """
    receiving = """
        video, decoder = b.remote_output("garage/camera/encoder/encoded_video"), b.add(H264Decoder)
        b.connect(video, decoder.input("encoded_video"))
        b.connect(decoder.output("video"), b.add(Keeper).input("video"))
        b.connect(video, b.add(Mp4Sink, config={"path": "out.mp4"}).input("tracks"))
    """
    camera, screen = site.garage.launch("camera", sending, nodes), site.office.launch("screen", receiving, KEEPER)

    def links():
        return [link for link in site.office.graph("screen")["links"] if "machine" in link["source"]]

    wait_for(lambda: [link["state"] for link in links()] == ["wired", "wired"], "the wiring")
    (camera.project / "go").touch()
    wait_for(lambda: [link["metrics"]["received"] for link in links()] == [30, 30], "every frame")
    end_streams(site.office)
    assert [number_of(frame) for frame in kept_frames(screen.project)["h264decoder"]] == list(range(30))
    levels = ffmpeg("-xerror -i", screen.project / "out.mp4", "-vsync passthrough -s 2x2 -f rawvideo -pix_fmt gray -")
    assert [round((level - 10) / 4) for level in levels[::4]] == list(range(30))


def test_a_link_says_what_is_missing_and_wires_itself(site):
    garage, office = site.garage, site.office
    for desk in garage, office:
        desk.call("leave")
        assert not bridge_of(desk)
    reader = Reader(office, "patient", "garage/late/numbered/out")
    assert "not joined" in reader.wait_awaiting("not_joined")

    office.call("join", site.server.url)
    reader.wait_awaiting("no_machine")
    # The code is the same while the first answer may still come, so only the words show that it has given up.
    reader.wait_link(lambda link: "the machine garage is not there" in link["awaiting_remote_reason"], "its verdict")
    Source(office, "unheard")
    site.server.kill()
    assert "the server" in reader.wait_awaiting("no_server")
    findings = office.ask("diagnose", "--json", "--stream", "unheard", status=1)["findings"]
    assert "not_connected" in [finding["code"] for finding in findings]
    office.call("stop", "unheard")
    site.server.start()
    reader.wait_awaiting("no_machine")

    garage.call("join", site.server.url)
    reason = reader.wait_awaiting("not_running")
    assert "late" in reason and "not running" in reason
    source = Source(garage, "late", level="PRIVATE")
    assert "not exposed" in reader.wait_awaiting("not_exposed")
    assert [finding["code"] for finding in office.ask("diagnose", "--json", status=1)["findings"]] == [
        "awaiting_remote"
    ]

    garage.call("expose", "late", "numbered", "out", "--public")
    assert not {"awaiting_remote_code", "awaiting_remote_reason"} & reader.wait_wired().keys()
    source.send(5)
    assert reader.audit(source) == 0


def test_what_is_written_between_leave_and_join_is_counted(site):
    source, reader = flowing(site.garage, site.office, "parting")
    for desk in site.office, site.garage:
        desk.call("leave")
        source.wait_written(30)
        desk.call("join", site.server.url)
        reader.wait_bags(20)
        reader.audit(source)
        source.go()
    assert reader.link()["network"]["uncounted_gaps"] == 0


def test_joining_outlasts_the_runtime(site):
    source = Source(site.garage, "lasting")
    source.go()
    site.attic.runtime.terminate()
    assert site.attic.runtime.wait(30) == 0
    site.attic.start_runtime()
    Reader(site.attic, "lasting", source.address).wait_bags()
