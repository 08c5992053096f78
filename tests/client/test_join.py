"""`join`, `leave` and `machines` against real servers, and how a link from another machine is shown."""

import contextlib
import json
import re
import shutil
import socket
import stat
import subprocess
from types import SimpleNamespace

import pytest

from support.credentials import make_certificate, make_credentials
from support.desk import REPOSITORY, TATOLAB, Desk, wait_for
from support.machines import NODES, listing_with
from support.nats import Server
from support.nats_proxy import AnswerFirstProxy, LossyProxy
from support.ui import Ui

PASSWORD = 'hush"\\,@/:1'


def stored(desk):
    return desk.folder / "state/tatolab/joined.json"


def with_login(server, login):
    return server.url.replace("://", f"://{login}@")


@pytest.fixture
def dead_url():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"nats://127.0.0.1:{held.getsockname()[1]}"


def test_a_join_is_checked_before_it_is_stored_and_shows_no_password(bare_desk, dead_url):
    desk = bare_desk
    users = [{"user": "ann", "password": PASSWORD}]
    users += [{"user": "shed", "password": "hush2", "permissions": {"publish": "tatolab.shed.>"}}]
    with Server(desk.folder / "server", json.dumps({"authorization": {"users": users, "timeout": 45}})) as server:
        done = desk.call("join", f"{dead_url},{with_login(server, f'ann:{PASSWORD}')}")
        assert (done.stdout, done.stderr) == (f"joined {dead_url},{server.url} as desk\n", "")
        assert stat.S_IMODE(stored(desk).stat().st_mode) == 0o600
        before = stored(desk).read_bytes()

        refusals = {
            (with_login(server, "ann:hush"),): "wrong user or password",
            (f"{dead_url},{with_login(server, 'ann:hush')}",): "wrong user or password",
            (with_login(server, "hush"),): "wrong token",
            (server.url,): "wants a login",
            (with_login(server, "shed:hush2"),): "publish to tatolab.desk.>",
            (server.url.replace("nats:", "tls:"),): "does not offer TLS",
            (dead_url.replace("://", "://ann:hush@"),): f"{dead_url} is unreachable",
            ("nats://ann:hush",): "wrong host or port",
            (f"{with_login(server, 'a:hush')},{with_login(server, 'b:hush')}",): "one login",
            (server.url.replace("nats://", "http://ann:hush@"),): "not the URL of a NATS server",
            (server.url, "--creds", "gone"): f"{desk.folder}/gone: No such file",
            (server.url, "--tls-ca", "server"): f"{desk.folder}/server: Is a directory",
            (server.url, "--tls-ca", "server/nats.conf"): "nats.conf is no CA certificate",
        }
        for arguments, words in refusals.items():
            text = desk.refusal("join", *arguments)
            assert words in text and "hush" not in text, text
        assert "hush" not in desk.call("join", dead_url, with_login(server, "hush"), status=2).stderr
        assert stored(desk).read_bytes() == before

        # Linux takes this address for its own, but the name does not promise that.
        text = desk.refusal("join", f"nats://ann:hush@0.0.0.0:{server.port}")
        assert text.startswith("warning: without TLS") and "hush" not in text

        done = desk.call("machines", "--json")
        assert json.loads(done.stdout)["url"] == f"{dead_url},{server.url}" and "hush" not in done.stdout
        assert "no runtime is running" in done.stderr
    assert "unreachable" in desk.refusal("machines")
    assert "unreachable" in desk.ask("machines", "--json", status=1)["reason"]
    assert desk.call("leave").stdout == f"left {dead_url},{server.url}\n"
    assert not stored(desk).exists() and not desk.runtime_pid()
    assert "has not joined" in desk.call("leave").stderr
    assert desk.ask("machines", "--json")["joined"] is False


def test_a_password_is_in_no_childs_command_line_or_environment(bare_desk):
    tools = bare_desk.folder / "bin"
    tools.mkdir()
    shutil.copy(TATOLAB, tools)
    (tools / "tatolab-python").write_text('#!/bin/sh\n{ echo "$@"; env; } >shown; cat >given\n')
    (tools / "tatolab-python").chmod(0o700)
    command = [tools / "tatolab", "join", "nats://ann:hush@127.0.0.1:1"]
    subprocess.run(command, cwd=tools, env=bare_desk.env, capture_output=True, check=False)
    shown, given = ((tools / name).read_text() for name in ("shown", "given"))
    assert shown.startswith("bridge --survey\n") and "hush" not in shown and "hush" in given


def test_certificates_are_verified_both_ways(bare_desk):
    desk, folder = bare_desk, bare_desk.folder
    make_certificate(folder, "ca")
    make_certificate(folder, "stranger")
    make_certificate(folder, "own", ca="ca", host="IP:127.0.0.1")
    config = 'tls {cert_file: "../own.pem", key_file: "../own.key", ca_file: "../ca.pem", verify: true, timeout: 45}'
    with Server(folder / "server", config) as server:
        url = server.url.replace("nats:", "tls:")
        refusals = {
            url: "untrusted certificate",
            server.url: "untrusted certificate",
            f"{url} --tls-ca stranger.pem": "untrusted certificate",
            f"tls://127.1:{server.port} --tls-ca ca.pem": "certificate for another host name",
            f"{url} --tls-ca ca.pem": "wants a client certificate",
            f"{url} --tls-ca ca.pem --tls-cert stranger.pem --tls-key stranger.key": "not trust the client certificate",
            f"{url} --tls-ca ca.pem --tls-cert own.pem --tls-key stranger.key": "not a pair",
        }
        for line, words in refusals.items():
            assert words in desk.refusal("join", *line.split()), line
        desk.call("join", url, "--tls-ca", "ca.pem", "--tls-cert", "own.pem", "--tls-key", "own.key")
        assert desk.ask("machines", "--json", cwd="/")["server"]["max_payload"] == 1 << 20


def test_credentials_are_the_servers_own(bare_desk):
    with Server(
        bare_desk.folder / "server", make_credentials(bare_desk.folder) + "\nauthorization {timeout: 45}"
    ) as server:
        assert "refused the credentials" in bare_desk.refusal("join", server.url, "--creds", "stranger.creds")
        bare_desk.call("join", server.url, "--creds", "good.creds")


def test_a_stored_join_of_version_1_opens_and_a_damaged_one_is_named(bare_desk):
    file, sample = stored(bare_desk), (REPOSITORY / "tests/samples/joined-1.json").read_text()
    file.parent.mkdir(parents=True)
    damages = {sample.replace('"version": 1', '"version": 2'): "newer Tatolab", sample[:60]: "no valid JSON"}
    for text, words in damages.items():
        file.write_text(text)
        error = bare_desk.refusal("machines")
        assert words in error and str(file) in error and "sample-password" not in error
    file.write_text(sample)
    assert "this machine is garage" in bare_desk.refusal("tap", "desk/a/b/c")
    assert bare_desk.call("leave").stdout == "left tls://127.0.0.1:4222\n"


SOURCE = """
for name, config in {"plain": {"size": 2000}, "video": {"frames": [[32, 16]]}}.items():
    b.expose(b.add(Numbered, name=name, config=config).output("out"), Exposure.PUBLIC)
b.expose(b.add(Numbered, name="kept").output("out"))
b.expose(b.add(Broken).output("out"), Exposure.PUBLIC)
"""
BROKEN = """
@node
class Broken(Numbered):
    def setup(self, ctx):
        raise OSError("no camera")
"""
# Its stream has the name of the other machine's.
READER = """
far = {name: f"garage/shed/{name}/out" for name in ("plain", "video", "kept", "broken")}
reader = b.add(Drain, name="reader")
for address in *far.values(), "garage/barn/a/out", "attic/shed/a/out":
    b.connect(b.remote_output(address), reader.input("inp"), delivery_profile="ordered", capacity=1024)
"""


def advice_by_address(desk):
    """The code and advice of each finding, all of which have to be warnings about a link."""
    findings = desk.ask("diagnose", "--json", status=1)["findings"]
    assert all(finding["severity"] == "warn" and "/out" in finding["message"] for finding in findings), findings
    return {re.search(r"\S+/out", each["message"])[0]: (each["code"], each["advice"]) for each in findings}


def wait_link(desk, address, is_ready):
    def link():
        return next(link for link in desk.graph("shed")["links"] if "/".join(link["source"].values()) == address)

    wait_for(lambda: is_ready(link()), f"the state of the link from {address}")


def awaits(code):
    return lambda link: link.get("awaiting_remote_code") == code


@pytest.fixture
def site(bare_desk):
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Server(bare_desk.folder / "server"))
        lossy = stack.enter_context(contextlib.closing(LossyProxy(server)))
        garage = stack.enter_context(contextlib.closing(Desk(bare_desk.folder / "garage", "garage")))
        yield SimpleNamespace(server=server, lossy=lossy, garage=garage, office=bare_desk)


def test_a_machine_keeps_the_name_that_it_joined_under_and_no_other_may_take_it(site):
    garage, office, url = site.garage, site.office, site.server.url
    assert [join.wait(60) for join in [garage.background("join", url) for _ in range(3)]] == [0, 0, 0]
    garage.env["TATOLAB_MACHINE"] = "as-a-service"
    garage.start_runtime()
    assert garage.ask("graph")["machine"] == "garage"
    wait_for(lambda: garage.ask("machines", "--json")["connected"], "the connection")
    del garage.env["TATOLAB_MACHINE"]
    assert garage.call("join", url).stdout == f"joined {url} as garage\n"

    office.env["TATOLAB_MACHINE"] = "Garage"
    with contextlib.closing(AnswerFirstProxy(site.server)) as proxy:
        assert "the machine name garage is in use" in office.refusal("join", proxy.url)
    assert not stored(office).exists()


def test_a_link_from_another_machine_is_shown_and_diagnosed(site):
    garage, office = site.garage, site.office
    garage.call("join", site.server.url)
    (garage.launch("shed", SOURCE, NODES + BROKEN, settle=False).project / "go").touch()
    office.launch("shed", READER)
    assert "tatolab join" in advice_by_address(office)["garage/shed/plain/out"][1]
    for command in "tap", "exchange --out o --channel", "record --out o.mcap":
        assert "run the command on garage" in office.refusal(*command.split(), "garage/shed/plain/out")

    office.call("join", site.lossy.url)
    advice = {
        "garage/shed/plain/out": ("network_loss", "fewer or smaller bags"),
        "garage/shed/video/out": ("raw_video_remote", "On garage, put an H264Encoder after video"),
        "garage/shed/kept/out": ("awaiting_remote", "on garage run: tatolab expose shed kept out --public"),
        "garage/shed/broken/out": ("remote_failed", "On garage, run: tatolab diagnose --stream shed"),
        "garage/barn/a/out": ("awaiting_remote", "On garage, run the stream barn"),
        "attic/shed/a/out": ("awaiting_remote", "Check that attic is on"),
    }
    for name in "plain", "video":
        wait_link(office, f"garage/shed/{name}/out", lambda link: link["state"] == "wired" and link["network"]["lost"])
    wait_link(office, "garage/shed/broken/out", lambda link: link["state"] == "error")
    wait_link(office, "garage/shed/kept/out", awaits("not_exposed"))
    wait_link(office, "garage/barn/a/out", awaits("not_running"))
    wait_link(office, "attic/shed/a/out", awaits("no_machine"))
    said = advice_by_address(office)
    assert said.keys() == advice.keys()
    for address, (code, words) in advice.items():
        assert said[address][0] == code and words in said[address][1]

    rows = ["desk (this one)  -"] + [
        f"garage           garage/shed/{name}/out" for name in ("broken", "plain", "video")
    ]
    assert sorted(listing_with(office, garage, office).splitlines()[1:]) == rows
    network = r"clock [-+]\S+, round trip \S+, \S+ lost on the way"
    assert re.search(f"from garage: {network}", office.call("top", "--once").stdout)
    drawing = office.call("graph", "--format", "dot").stdout.replace("\\n", " ")
    assert 'label="garage/shed/plain"' in drawing and re.search(network, drawing) and "not exposed" in drawing
    metrics = Ui(office).get("/metrics").body.decode()
    for name in "network_lost_bags_total", "network_received_bytes_total", "network_round_trip_seconds":
        assert float(re.search(f'tatolab_link_{name}{{.*"garage".*"plain".*}} (.*)', metrics)[1]) > 0

    site.server.kill()
    wait_link(office, "garage/barn/a/out", awaits("no_server"))
    assert "Check the server" in advice_by_address(office)["garage/barn/a/out"][1]
