"""Runs each guide from top to bottom, in an empty folder and a network of its own.

| In the page | Is |
|---|---|
| A block whose first line is a comment with a file name, such as `# stream.py` | Saved as that file |
| A `sh` block | Run by bash. One that is just `tatolab dev …` or `tatolab ui …` runs on in the background |
| A `text` block after it | What it prints: each line is looked for in turn, with `…` for anything |
| `<!-- setup: COMMAND -->` | Run unseen, to stand in for the reader's files, devices or servers |
| `<!-- wait: COMMAND -->` | Run unseen until it succeeds, where a reader would take a moment |
| `<!-- not run: REASON -->` | Said of the next block, which is then only checked for syntax |

Commands have the repository in `$REPOSITORY`.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys

import pytest

from support.desk import BUILD, REPOSITORY, Desk, wait_for
from support.network import AS_ROOT, Host

GUIDES = sorted((REPOSITORY / "docs/guides").glob("*.md"))
STEP = re.compile(r"^<!-- (setup|wait|not run): (.*?) -->$|^```(\w*)\n(.*?)^```$", re.M | re.S)
FILE_NAME = re.compile(r"(?:#|//) ([\w./-]+\.\w+|Dockerfile)\n")


def steps_of(page):
    return [(step[1] or step[3], step[2] or step[4]) for step in STEP.finditer(page.read_text())]


class Reader:
    def __init__(self, desk):
        self.desk, self.printed, self.children = desk, None, []
        self.folder, tools = desk.folder / "project", desk.folder / "tools"
        self.folder.mkdir()
        tools.mkdir()
        python = f'#!/bin/sh\nPYTHONPATH={BUILD}/python exec {sys.executable} "$@"\n'
        (tools / "python").write_text(python)
        (tools / "pytest").write_text(python.replace('"$@"', '-m pytest "$@"'))
        for tool in tools.iterdir():
            tool.chmod(0o755)
        desk.env.update(PATH=f"{tools}:{desk.env['PATH']}", REPOSITORY=str(REPOSITORY), no_proxy="*")

    def close(self):
        """Ends what the commands left running."""
        for child in self.children:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGTERM)
            child.wait()

    def start(self, script):
        transcript = self.desk.folder / f"step-{len(self.children)}.txt"
        with transcript.open("wb") as file:
            options = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file, "start_new_session": True}
            command = [*self.desk.prefix, "bash", "-e", "-c", script]
            self.children.append(subprocess.Popen(command, cwd=self.folder, env=self.desk.env, **options))
        return self.children[-1], transcript

    def run(self, script):
        child, transcript = self.start(script)
        assert child.wait(120) == 0, f"{script}\n{transcript.read_text()}"
        return transcript.read_text()

    def follow(self, kind, text):
        if kind == "setup":
            self.run(text)
        elif kind == "wait":
            wait_for(lambda: self.start(text)[0].wait(60) == 0, text)
        elif name := FILE_NAME.match(text):
            (self.folder / name[1]).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name[1]).write_text(text)
        elif kind == "sh" and re.fullmatch(r"tatolab (dev|ui)\b.*\n", text):
            self.printed = self.start(text)[1].read_text
        elif kind == "sh":
            output = self.run(text)
            self.printed = lambda: output
        else:
            assert kind == "text" and self.printed, f"nothing runs this block:\n{text}"
            self.expect(text)

    def expect(self, text):
        lines = [
            ".*?".join(r"\s+".join(map(re.escape, part.split())) for part in line.split("…"))
            for line in text.splitlines()
        ]
        with contextlib.suppress(AssertionError):
            wait_for(lambda: re.search(r"[\s\S]*?".join(lines), self.printed()), "the output")
            return
        raise AssertionError(f"the page shows\n{text}\nbut it printed\n{self.printed()}")


def check_syntax(kind, text):
    if kind == "python":
        compile(text, "a guide", "exec")
    elif kind == "sh":
        subprocess.run(["bash", "-n", "-c", text], check=True)


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_guides_code_runs_as_printed(page, tmp_path):
    steps = [step for step in steps_of(page) if step[0] not in ("setup", "wait")]
    assert steps[0][0] != "not run", "a guide opens with code that runs"
    with contextlib.ExitStack() as stack:
        host = stack.enter_context(contextlib.closing(Host(["unshare", *AS_ROOT])))
        host.run("ip link set lo up")
        desk = stack.enter_context(contextlib.closing(Desk(tmp_path.resolve(), prefix=host.prefix)))
        reader = stack.enter_context(contextlib.closing(Reader(desk)))
        remaining = iter(steps_of(page))
        for kind, text in remaining:
            if kind == "not run":
                check_syntax(*next(remaining))
            else:
                reader.follow(kind, text)
