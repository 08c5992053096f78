"""Runs recording.py under Atheris, which takes libFuzzer's arguments."""

import sys

import atheris

with atheris.instrument_imports(include=["tatolab._recording", "mcap"]):
    import recording

atheris.Setup(sys.argv, recording.check)
atheris.Fuzz()
