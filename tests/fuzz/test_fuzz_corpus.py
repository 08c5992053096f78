"""The corpus of the Python fuzz target. The `c-asan` stage replays those of the C targets."""

import sys

import pytest

from support.desk import BUILD, REPOSITORY

sys.path.insert(0, str(BUILD / "python"))
from fuzz import recording

CORPUS = REPOSITORY / "tests/fuzz/corpus/recording"


@pytest.mark.parametrize("name", sorted(file.name for file in CORPUS.iterdir()))
def test_a_recording_is_refused_or_read_with_its_flaws_named(name):
    recording.check((CORPUS / name).read_bytes())
