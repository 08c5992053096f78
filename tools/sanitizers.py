"""Running the whole product under AddressSanitizer, where a restart would hide a node's report."""

import os
import re
import shutil
import subprocess
from pathlib import Path

# What the leak checker writes when its process is killed while it looks. A leak that it finds adds other lines.
CUT_SHORT = re.compile(rb"==\S+==(Running thread \d+ was not suspended|Unable to get registers from thread \d+)\..*\n")


def prepare(build: Path, folder: Path) -> dict[str, str]:
    """The environment in which every report is written to `folder`, which is emptied."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    # Python does not free everything when it exits, so only our own programs are checked for leaks.
    for program in [build / "bin/tatolab", *build.glob("python/tatolab/libexec/*")]:
        (folder / f"{program.name}.options").write_text("detect_leaks=1\n")
    # x265 leaks one parameter block each time that it is opened. An encoder that we leak still shows, by FFmpeg's part.
    (folder / "leaks.txt").write_text("leak:x265_malloc\n")
    log = f'log_path="{folder}/report":log_exe_name=1'
    options = [
        log,
        "detect_leaks=0",
        # GCC's UBSan writes to stderr whatever it is told. It aborts instead, and AddressSanitizer reports where.
        "handle_abort=1",
        f'include_if_exists="{folder}/%b.options"',
    ]
    # Python is not built with it, so it has to be there before our extension is.
    library = subprocess.check_output([os.environ.get("CC", "cc"), "-print-file-name=libasan.so"], text=True)
    return {
        "LD_PRELOAD": library.strip(),
        "ASAN_OPTIONS": ":".join(options),
        "LSAN_OPTIONS": f'suppressions="{folder}/leaks.txt":print_suppressions=0',
        "UBSAN_OPTIONS": f"{log}:abort_on_error=1",
        # Mesa's drivers leak when they are unloaded, and by then no suppression can name them.
        "SDL_RENDER_DRIVER": "software",
        "SDL_FRAMEBUFFER_ACCELERATION": "0",
    }


def reports(folder: Path) -> list[Path]:
    return [report for report in sorted(folder.glob("report.*")) if CUT_SHORT.sub(b"", report.read_bytes())]
