"""Who can reach the runtime, and what they can do to it."""

import json
import os
import random
import shutil
import socket
import stat
import struct
import subprocess
from pathlib import Path

import pytest

from support.desk import is_alive, open_files, wait_for

PAIR = 'b.connect(b.add(Ticker).output("out"), b.add(Drain).input("inp"), capacity=4096)'
NOBODY = 65534


def needs_root(test):
    """Only root can act as a second user, so for anyone else the test does not exist."""
    return test if os.geteuid() == 0 else None


def connect(desk):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(20)
    connection.connect(str(desk.socket_folder / "tatolab/runtime.sock"))
    return connection


def frame(body):
    text = body if isinstance(body, bytes) else json.dumps(body).encode()
    return struct.pack("<II", len(text), 0) + text


def reply(connection):
    """None when the runtime has hung up."""
    try:
        header = connection.recv(8, socket.MSG_WAITALL)
    except ConnectionResetError:
        return None
    return json.loads(connection.makefile("rb").read(struct.unpack("<II", header)[0])) if header else None


def test_rubbish_and_silence_harm_no_one_else(desk):
    desk.launch("pair", PAIR)
    silent, halfway, deaf = connect(desk), connect(desk), connect(desk)
    halfway.sendall(frame({"protocol": 6, "op": "streams"})[:-3])
    deaf.setblocking(False)
    with pytest.raises(BlockingIOError):
        while True:
            deaf.sendall(frame({"protocol": 6, "op": "graph"}) * 100)

    rubbish = [random.Random(1).randbytes(1000), struct.pack("<II", 17 << 20, 0), frame(b"[" * 9999), frame(b"[]")]
    for data in rubbish:
        with connect(desk) as connection:
            connection.sendall(data)
            assert reply(connection) is None
    requests = {
        ("other_version", "another version"): {"protocol": 99, "op": "streams"},
        ("other", "no operation"): {"protocol": 6, "op": 7},
        ("other", "recipe"): {"protocol": 6, "op": "load", "mode": "run", "recipe": {"project": 1}},
        ("no_stream", "no stream named"): {"protocol": 6, "op": "stop", "stream": None},
    }
    for (code, words), request in requests.items():
        with connect(desk) as connection:
            connection.sendall(frame(request))
            refusal = reply(connection)
            assert refusal["code"] == code and words in refusal["error"]

    desk.wait_flowing("pair", "drain")
    assert desk.link("pair", "drain")["metrics"]["dropped"] == 0
    for connection in silent, halfway, deaf:
        connection.close()


def test_commands_that_race_to_launch_end_up_with_one_runtime(bare_desk):
    desk = bare_desk
    runs = [desk.background("run", "-d", cwd=desk.write_project(f"s{i}", "b.add(Forward)")) for i in range(6)]
    assert [run.wait(60) for run in runs] == [0] * 6
    assert len(desk.streams()) == 6
    assert (desk.folder / "state/tatolab/runtime.log").read_text().count(" started on ") == 1
    assert "running already" in desk.refusal("runtime")


def test_a_launched_runtime_goes_when_it_holds_nothing(bare_desk):
    bare_desk.call("run", "-d", cwd=bare_desk.write_project("brief", "b.add(Forward)"))
    pid = bare_desk.runtime_pid()
    bare_desk.call("stop", "brief")
    wait_for(lambda: not is_alive(pid), "the runtime's exit")
    assert bare_desk.streams() == {"brief": "stopped"}
    bare_desk.call("rm", "brief")
    assert bare_desk.streams() == {} and not bare_desk.runtime_pid()


def test_the_runtime_is_found_from_another_login_and_after_logout(desk):
    desk.launch("pair", PAIR)
    own = desk.env["XDG_RUNTIME_DIR"]
    desk.env["XDG_RUNTIME_DIR"] = str(desk.folder / "another-login")
    assert desk.runtime_pid() == desk.runtime.pid
    desk.env["XDG_RUNTIME_DIR"] = own
    shutil.rmtree(desk.socket_folder)
    wait_for(lambda: desk.runtime_pid() == desk.runtime.pid, "the runtime's new socket")
    desk.wait_flowing("pair", "drain")


def test_folders_and_memory_are_private(bare_desk):
    desk = bare_desk
    (desk.socket_folder / "tatolab").mkdir(0o755)
    desk.start_runtime()
    desk.launch("pair", PAIR)
    for folder in desk.socket_folder / "tatolab", desk.folder / "state/tatolab":
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    descriptors = open_files(desk.nodes("pair")["ticker"]["pid"])
    memory = [path for path, target in descriptors.items() if "memfd:" in target]
    assert memory and all(stat.S_IMODE(path.stat().st_mode) == 0o600 for path in memory)
    # Nothing is in /dev/shm, so its size does not matter, and nothing can be left there.
    assert "/dev/shm" not in Path(f"/proc/{desk.runtime.pid}/maps").read_text()


@needs_root
def test_another_user_is_turned_away_even_through_an_open_folder(desk):
    path = desk.socket_folder / "tatolab/runtime.sock"
    script = (
        "import socket, sys\n"
        "s = socket.socket(socket.AF_UNIX)\n"
        "try:\n"
        "    s.connect(sys.argv[1])\n"
        f"    s.sendall({frame({'protocol': 2, 'op': 'streams'})!r})\n"
        "    print(s.recv(99) or 'hung up')\n"
        "except OSError as error:\n"
        "    print('denied' if isinstance(error, PermissionError) else 'hung up')\n"
    )

    def knock():
        command = ["/usr/bin/python3", "-I", "-c", script, path]
        return subprocess.run(command, user=NOBODY, cwd="/", capture_output=True, text=True, check=True).stdout

    desk.socket_folder.chmod(0o755)
    assert knock() == "denied\n"
    path.parent.chmod(0o777)
    path.chmod(0o777)
    assert knock() == "hung up\n"


@needs_root
def test_a_socket_folder_of_someone_elses_is_refused(bare_desk):
    folder = bare_desk.socket_folder / "tatolab"
    folder.mkdir()
    os.chown(folder, NOBODY, NOBODY)
    project = bare_desk.write_project("pair", PAIR)
    for command in "runtime", "streams", "run":
        assert f"{folder} belongs to another user" in bare_desk.refusal(command, cwd=project)
    assert list(folder.iterdir()) == []
