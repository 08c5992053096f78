"""`dev`: one reload for each save, and none for anything else."""

import itertools
import os
import re
import shutil
import signal
import time

import pytest

from support.desk import BUILD, wait_for
from support.footage import ffmpeg

TELLER = """
from values import WORD

@node(interval_ms=1000)
class Teller:
    def setup(self, ctx):
        log.info(f"says {WORD}")

    def process(self, ctx): ...
"""


def words(word):
    return f"WORD = {word!r}\n"


def start(desk, word="first"):
    project = desk.folder / "tell"
    project.mkdir(exist_ok=True)
    if not (project / "values.py").exists():
        (project / "values.py").write_text(words(word))
    dev = desk.launch("tell", "b.add(Teller)", TELLER, command="dev")
    wait_shown(dev, f"says {word}")
    return dev


def wait_shown(dev, text, count=1):
    wait_for(lambda: dev.transcript.read_text().count(text) >= count, f"{text!r} from dev")


def reloads(dev):
    return dev.transcript.read_text().count("a file changed")


def in_place(path, text):
    path.write_text(text)


def in_place_slowly(path, text):
    with path.open("w") as file:
        time.sleep(0.1)  # longer than a finished save is left to settle
        file.write(text)


def rename_over(path, text):
    draft = path.with_name(f"{path.name}___jb_tmp___")
    draft.write_text(text)
    draft.rename(path)


def backup_then_create(path, text):
    backup = path.rename(f"{path}~")
    time.sleep(0.1)
    path.write_text(text)
    path.chmod(0o644)
    backup.unlink()


def test_each_way_to_save_reloads_once(desk):
    dev = start(desk)
    serials = itertools.count()

    def check(save):
        word, earlier = f"{save.__name__} {next(serials)}!", len(dev.transcript.read_text())
        start = time.monotonic()
        save(dev.project / "values.py", words(word))
        is_one_save = time.monotonic() - start < 0.5  # a longer pause within a save is taken for its end
        wait_shown(dev, f"says {word}")
        shown = dev.transcript.read_text()[earlier:]
        if is_one_save:
            assert shown.count("a file changed") == shown.count("reloaded tell") == 1 and "error" not in shown
        return is_one_save

    for save in in_place, in_place_slowly, rename_over, backup_then_create:
        wait_for(lambda save=save: check(save), "a save that was not held up")
    dev.terminate()
    assert dev.wait(20) == 0
    shown = dev.transcript.read_text()
    assert len(list(dev.project.glob(".streamlib/logs/*"))) == shown.count("loaded tell")
    assert not re.search("error|a file changed", shown.rpartition("says ")[2])


def test_what_is_not_a_change_of_python_reloads_nothing(desk):
    dev = start(desk)
    for name in [".hidden/a.py", "__pycache__/a.py", "env/pyvenv.cfg", "env/lib/a.py", ".#values.py", "#values.py"]:
        (dev.project / name).parent.mkdir(exist_ok=True)
        (dev.project / name).write_text("")
    for name in ["values.py~", ".values.py.swp", "notes.txt"]:
        (dev.project / name).write_text("")
    os.mkfifo(dev.project / "pipe.py")
    (dev.project / "circle").symlink_to(dev.project)
    os.utime(dev.project / "stream.py")

    # A look at the project shows in how much dev has read.
    def bytes_read():
        with open(f"/proc/{dev.pid}/io") as file:
            return int(file.readline().split()[1])

    before = bytes_read()
    rename_over(dev.project / "values.py", words("first"))
    wait_for(lambda: bytes_read() >= before + (dev.project / "parts.py").stat().st_size, "a look at the project")
    in_place(dev.project / "values.py", words("second"))
    wait_shown(dev, "says second")
    assert reloads(dev) == 1


def test_new_folders_and_linked_files_are_watched(desk):
    (desk.folder / "tell").mkdir()
    (desk.folder / "elsewhere").mkdir()
    (desk.folder / "library").mkdir()
    (desk.folder / "library/tools.py").write_text("")
    (desk.folder / "tell/library").symlink_to(desk.folder / "library")
    target = desk.folder / "elsewhere/shared.txt"
    target.write_text(words("first"))
    (desk.folder / "tell/values.py").symlink_to(target)
    dev = start(desk)

    rename_over(target, words("linked"))
    wait_shown(dev, "says linked")
    (dev.project / "new/deep").mkdir(parents=True)
    changes = [
        lambda: (dev.project / "new/deep/a.py").write_text("A = 1"),
        lambda: (dev.project / "new/deep/a.py").write_text("A = 2"),
        lambda: (dev.project / "new").rename(desk.folder / "gone"),
        lambda: (desk.folder / "library/tools.py").write_text("B = 1"),
    ]
    for count, change in enumerate(changes, 2):
        change()
        wait_shown(dev, "reloaded tell", count)
        assert reloads(dev) == count


def test_a_save_that_does_not_load_is_reported_and_the_stream_runs_on(desk):
    dev = start(desk)
    pid = desk.nodes("tell")["teller"]["pid"]
    in_place(dev.project / "values.py", "\nWORD = = 1\n")
    wait_shown(dev, "tell runs on as it was")
    assert "values.py:2: SyntaxError" in dev.transcript.read_text()
    assert desk.nodes("tell")["teller"]["pid"] == pid
    in_place(dev.project / "values.py", words("mended"))
    wait_shown(dev, "says mended")


def test_a_save_during_a_slow_load_takes_its_place(desk):
    dev = start(desk)
    in_place(dev.project / "values.py", "import time\nprint('importing')\ntime.sleep(60)\n")
    wait_shown(dev, "importing")
    in_place(dev.project / "values.py", words("quick"))
    wait_shown(dev, "says quick")
    assert "error" not in dev.transcript.read_text()


@pytest.mark.parametrize(("how", "is_replaced"), [(signal.SIGTERM, True), (signal.SIGKILL, False)])
def test_dev_outlives_the_runtime(desk, how, is_replaced):
    dev = start(desk)
    desk.runtime.send_signal(how)
    desk.runtime.wait(20)
    if is_replaced:
        desk.start_runtime()
    wait_shown(dev, "says first", 2)
    assert "the runtime has gone" in dev.transcript.read_text() and desk.streams() == {"tell": "attached"}
    in_place(dev.project / "values.py", words("second"))
    wait_shown(dev, "says second")
    desk.call("stop", "tell")
    assert dev.wait(20) == 0


def test_dev_starts_a_runtime_after_its_program_was_installed_again(bare_desk, monkeypatch):
    desk, installed = bare_desk, bare_desk.folder / "installed"

    def install():
        for part in "bin", "python":
            shutil.copytree(BUILD / part, installed / part, symlinks=True)

    install()
    with monkeypatch.context() as patch:
        patch.setattr("support.desk.TATOLAB", installed / "bin/tatolab")
        dev = start(desk)
    shutil.rmtree(installed)
    install()
    os.kill(desk.runtime_pid(), signal.SIGKILL)
    wait_shown(dev, "says first", 2)


def test_after_a_failed_load_the_same_save_tries_again(desk):
    dev = start(desk)
    source = "WORD = open('word.txt').read()\n"
    in_place(dev.project / "values.py", source)
    wait_shown(dev, "save again to retry")
    rename_over(dev.project / "values.py", source)
    wait_shown(dev, "save again to retry", 2)
    (dev.project / "word.txt").write_text("found")
    in_place(dev.project / "values.py", source)
    wait_shown(dev, "says found")
    assert reloads(dev) == 3


def test_dev_carries_on_when_its_first_load_fails(desk):
    project = desk.write_project("tell", "b.add(Teller)", TELLER)
    dev = desk.background("dev", cwd=project)
    wait_shown(dev, "save again to retry")
    in_place(project / "values.py", words("late"))
    wait_shown(dev, "says late")


def test_dev_follows_a_project_that_is_deleted_and_made_again(desk):
    dev = start(desk)
    copy = shutil.copytree(dev.project, desk.folder / "copy", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    with desk.suspended(desk.runtime.pid):  # or its log would make the folder again
        shutil.rmtree(dev.project)
        shutil.copytree(copy, dev.project)
    wait_shown(dev, "says first", 2)
    in_place(dev.project / "values.py", words("second"))
    wait_shown(dev, "says second")


def test_a_reload_replaces_a_source_whose_file_was_replaced(desk):
    clip = desk.folder / "clip.mp4"
    ffmpeg("-f", "lavfi", "-i", "testsrc=size=64x48:duration=1", clip)
    wiring = 'b.add(Teller); b.add(FileSource, name="clip", config={"path": "../clip.mp4", "loop": True})'
    (desk.folder / "tell").mkdir()
    in_place(desk.folder / "tell/values.py", words("first"))
    dev = desk.launch("tell", wiring, TELLER, command="dev")

    def pid_after_saving(word):
        in_place(dev.project / "values.py", words(word))
        wait_shown(dev, f"says {word}")
        return desk.nodes("tell")["clip"]["pid"]

    pid = desk.nodes("tell")["clip"]["pid"]
    assert pid_after_saving("same") == pid
    os.replace(shutil.copy(clip, desk.folder / "new.mp4"), clip)
    assert pid_after_saving("replaced") != pid
