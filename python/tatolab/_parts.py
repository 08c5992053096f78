"""The parts of Tatolab that an install may lack, and what to tell a user who needs one.

A build from source leaves out a part whose libraries are missing; cmake/dependencies.cmake records which.
"""

import os

PACKAGE = os.path.dirname(os.path.abspath(__file__))
# The status of a program for which the dynamic linker found no library.
NO_LIBRARY = 127

_PURPOSES = {
    "ffmpeg": "cameras, files, codecs and MP4",
    "resampler": "audio windows",
    "alsa": "audio devices",
    "sdl": "the window",
    "gpus": "GPU effects",
    "ui": "the inspector",
    "viewer": "the web viewer",
    "bridge": "links between machines",
}
# The wheel carries every other part's libraries.
_LIBRARY_PACKAGES = {"alsa": "`sudo apt install libasound2t64` (on Debian 12 and Ubuntu 22.04, libasound2)"}


def part_of(program: str) -> str:
    return os.path.basename(program).removeprefix("tatolab-")


def why_left_out(part: str) -> str | None:
    import json

    with open(os.path.join(PACKAGE, "left_out.json")) as file:
        packages = json.load(file).get(part)
    if not packages:
        return None
    advice = f"Run `sudo apt install {packages}`, then install Tatolab again, with no cache"
    return f"this Tatolab was built without {_PURPOSES[part]}. {advice}"


def explain_no_library(part: str, complaint: str) -> str:
    advice = _LIBRARY_PACKAGES.get(part, "the package that has it, or install Tatolab again")
    return f"a library for {_PURPOSES.get(part, 'the built-ins')} is missing. Install it: {advice}. {complaint}"
