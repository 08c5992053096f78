"""What the tests import in place of the real library, so that they need no torch and download nothing."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from PIL import Image


class BrightSpotDetector:
    """Finds one object round all the bright pixels. The brighter they are, the higher its score."""

    def __init__(self) -> None:
        self.image_processor = SimpleNamespace()

    def __call__(self, image: Image.Image, threshold: float) -> list[dict[str, Any]]:
        pixels = np.asarray(image.convert("L"))
        score = pixels.max() / 255
        ys, xs = np.nonzero(pixels > pixels.max() / 2)
        if score <= threshold:
            return []
        box = {"xmin": xs.min(), "ymin": ys.min(), "xmax": xs.max() + 1, "ymax": ys.max() + 1}
        return [{"label": "spot", "score": score, "box": box}]


def pipeline(task: str, model: str) -> BrightSpotDetector:
    return BrightSpotDetector()
