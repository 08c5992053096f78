"""Runs each example's own tests. Their modules have the same names, so each example gets a process."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support.desk import BUILD, REPOSITORY


@pytest.mark.parametrize("example", sorted(file.parent.name for file in REPOSITORY.glob("examples/*/stream.py")))
def test_the_examples_own_tests_pass(example, tmp_path):
    project = shutil.copytree(
        REPOSITORY / "examples" / example, tmp_path / example, ignore=shutil.ignore_patterns(".*")
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env.update(PYTHONPATH=str(BUILD / "python"), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    command = [sys.executable, "-m", "pytest", "-q", "--color=no"]
    done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^\d+ passed in ", done.stdout, re.M), done.stdout
