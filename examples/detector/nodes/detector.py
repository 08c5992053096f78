"""Runs an object detector from Hugging Face on the latest frame."""

from dataclasses import dataclass

from PIL import Image

from tatolab.stream import Context, VideoFrame, log, node


@dataclass
class DetectorConfig:
    model: str = "facebook/detr-resnet-50"  # a name on Hugging Face, or a folder
    threshold: float = 0.9  # the least score that counts
    longest_side: int = 640  # of the model's input, in pixels: more finds smaller objects, and takes longer

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold is {self.threshold}, and must be from 0 to 1")
        if not 32 <= self.longest_side <= 2048:
            raise ValueError(f"longest_side is {self.longest_side}, and must be from 32 to 2048")


@node(setup_timeout_s=300, description="Finds objects in as many frames as it has time for")
class Detector:
    def __init__(self, config: DetectorConfig) -> None:
        self.config = config

    # A file with `realtime=false` makes the link lossless. With a longer queue the overlay would then run far ahead.
    @node.input(delivery_profile="newest", capacity=1)
    def video(self) -> None: ...

    @node.output(description="`objects`, each with `label`, `score` and `box`: left, top, right and bottom in pixels")
    def detections(self) -> None: ...

    def setup(self, ctx: Context) -> None:
        self.load(self.config.model)

    def on_config(self, ctx: Context, config: DetectorConfig) -> None:
        if config.model != self.config.model:
            self.load(config.model)
        self.config = config

    def load(self, model: str) -> None:
        # At the top of the file, this import would cost every load of the stream, and so every save, several seconds.
        from transformers import pipeline

        self.detect = pipeline("object-detection", model=model)
        self.detect.image_processor.do_resize = False  # `to_array` has done it
        log.info("model loaded", model=model)

    def process(self, ctx: Context) -> None:
        frame = ctx.inputs.read("video", into=VideoFrame)
        if frame is None:
            return
        scale = self.config.longest_side / max(frame.width, frame.height)
        size = round(frame.width * scale), round(frame.height * scale)
        objects = []
        for found in self.detect(Image.fromarray(frame.to_array(size=size)), threshold=self.config.threshold):
            box = frame.map_back([found["box"][edge] for edge in ("xmin", "ymin", "xmax", "ymax")], size=size)
            objects.append({"label": found["label"], "score": found["score"], "box": box.tolist()})
        ctx.outputs.write("detections", {"objects": objects})  # with the frame's timestamp
