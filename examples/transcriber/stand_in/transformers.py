"""What the tests import in place of the real library, so that they need no torch and download nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def name_the_pitch(samples: NDArray[np.float32], generate_kwargs: dict[str, Any]) -> dict[str, str]:
    """Hears a tone as its frequency, to the nearest 100 Hz, and silence as nothing."""
    hertz = np.fft.rfftfreq(len(samples), 1 / 16_000)[np.abs(np.fft.rfft(samples)).argmax()]
    return {"text": f" {round(hertz, -2):.0f} Hz" if samples.any() else " "}


def pipeline(task: str, model: str) -> Callable[..., dict[str, str]]:
    return name_the_pitch
