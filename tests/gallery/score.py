"""`./x gallery`: diagnoses each stream in blind/ once, and counts the right answers. It needs an idle machine.

A file's CULPRIT is the node to be named first: None for a healthy stream, and "" for the stream as a whole.
Its CODE, if it has one, is that finding's. A HEAVY one runs alone.
"""

import argparse
import ast
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.desk import Desk, parse, wait_for

STREAMS = Path(__file__).with_name("blind")
RUNNING_S = 14
SIDE_BY_SIDE = 4


def constants_of(file):
    assignments = (line for line in ast.parse(file.read_text()).body if isinstance(line, ast.Assign))
    wanted = (line for line in assignments if getattr(line.targets[0], "id", "") in ("CULPRIT", "CODE", "HEAVY"))
    return {line.targets[0].id: ast.literal_eval(line.value) for line in wanted}


def diagnose(file):
    """The findings, and how long they took."""
    with tempfile.TemporaryDirectory() as folder:
        desk = Desk(Path(folder))
        try:
            shutil.copy(file, desk.folder / "stream.py")
            desk.start_runtime()
            desk.background("run", "--python", sys.executable)
            wait_for(lambda: desk.streams() and "Running" in desk.states(file.stem).values(), "the start")
            time.sleep(RUNNING_S)
            began = time.monotonic()
            findings = parse(desk.call("diagnose", "--json", status=None).stdout)["findings"]
            return findings, time.monotonic() - began
        finally:
            desk.runtime.kill()  # stuck nodes would each be given seconds to end
            desk.close()


def judge(file, is_verbose):
    expected, (findings, seconds) = constants_of(file), diagnose(file)
    first = next((finding for finding in findings if finding["severity"] != "info"), None)
    culprit = first and (first["node"] or "")
    is_right = culprit == expected["CULPRIT"] and (not first or first["code"] == expected.get("CODE", first["code"]))
    lines = [f"{'right' if is_right else 'WRONG'}  {file.stem}: {first['code'] if first else 'no problem'}"]
    if is_verbose or not is_right:
        lines.append(f"    {ast.get_docstring(ast.parse(file.read_text()))} ({expected['CULPRIT']})")
        lines += ["    {severity} {node} {code}: {message}".format(**finding) for finding in findings]
    print("\n".join(lines))
    return expected["CULPRIT"] is not None, is_right, seconds


def main():
    parser = argparse.ArgumentParser(prog="./x gallery", description=__doc__)
    parser.add_argument("names", nargs="*", help="only these streams")
    parser.add_argument("--verbose", action="store_true", help="show every finding")
    options = parser.parse_args()
    files = [STREAMS / f"{name}.py" for name in options.names] or sorted(STREAMS.glob("*.py"))
    results = []
    for is_heavy in False, True:
        with ThreadPoolExecutor(1 if is_heavy else SIDE_BY_SIDE) as pool:
            chosen = [file for file in files if constants_of(file)["HEAVY"] == is_heavy]
            results += pool.map(lambda file: judge(file, options.verbose), chosen)
    for is_broken, what in (True, "broken streams had their cause named first"), (False, "healthy ones had no alarm"):
        verdicts = [is_right for kind, is_right, _ in results if kind == is_broken]
        print(f"{sum(verdicts)} of {len(verdicts)} {what}")
    print(f"The slowest answer took {max(seconds for *_, seconds in results):.2f} s")
    return not all(is_right for _, is_right, _ in results)


if __name__ == "__main__":
    sys.exit(main())
