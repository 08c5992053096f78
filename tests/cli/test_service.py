"""The systemd user unit. There is no user manager to talk to here, so `systemctl` is a script that takes notes."""

import shutil
import subprocess

import pytest

from support.desk import TATOLAB


@pytest.fixture
def home(bare_desk):
    desk = bare_desk
    (desk.folder / "bin").mkdir()
    systemctl = desk.folder / "bin/systemctl"
    systemctl.write_text(f'#!/bin/sh\necho "$*" >> "{desk.folder}/calls"\n[ ! -e "{desk.folder}/no-bus" ]\n')
    systemctl.chmod(0o755)
    desk.env.update(PATH=f"{systemctl.parent}:{desk.env['PATH']}", XDG_CONFIG_HOME=str(desk.folder / "config"))
    desk.unit = desk.folder / "config/systemd/user/tatolab.service"
    desk.calls = lambda: (desk.folder / "calls").read_text().replace("--user ", "").splitlines()
    return desk


def verify(desk):
    done = subprocess.run(["systemd-analyze", "verify", desk.unit], capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "tatolab" not in done.stderr, done.stderr


def test_install_and_uninstall(home):
    done = home.call("service", "install")
    assert done.stdout == f"{home.unit}\n" and "linger" in done.stderr.lower()
    assert f'ExecStart="{TATOLAB.resolve()}" runtime' in home.unit.read_text()
    assert f'Environment="XDG_STATE_HOME={home.folder}/state"' in home.unit.read_text()
    link = home.unit.parent / "default.target.wants/tatolab.service"
    assert link.resolve() == home.unit
    verify(home)

    home.start_runtime()
    assert "running already" in home.call("service", "install").stderr
    home.call("service", "uninstall")
    assert not home.unit.exists() and not link.is_symlink()
    assert "not installed" in home.call("service", "uninstall").stderr
    assert home.calls() == [
        *("daemon-reload", "start tatolab.service"),
        "daemon-reload",
        *("stop tatolab.service", "daemon-reload"),
    ]


def test_odd_paths_stay_text_and_no_bus_is_no_failure(home):
    (home.folder / "no-bus").touch()
    program = home.folder / "100% my $HOME é/tatolab"
    program.parent.mkdir()
    shutil.copy(TATOLAB, program)
    home.env["TATOLAB_MACHINE"] = 'a"\nExecStartPre=/bin/false'
    done = subprocess.run([program, "service", "install"], env=home.env, capture_output=True, text=True, check=True)
    assert "not running yet" in done.stderr and "\nExecStartPre" not in home.unit.read_text()
    verify(home)


def test_a_unit_of_the_users_own_is_left_alone(home):
    home.unit.parent.mkdir(parents=True)
    home.unit.write_text("[Service]\n")
    for action in "install", "uninstall":
        assert "was not written by this command" in home.refusal("service", action)
    assert home.unit.read_text() == "[Service]\n"
