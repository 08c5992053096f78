"""Voice activity detection by loudness: cuts the audio into stretches of speech at its pauses."""

from dataclasses import dataclass

import numpy as np

from tatolab.stream import AudioBlock, AudioWindowContract, Context, node

RATE = 16_000  # Whisper's
WINDOW_S = 0.02
WINDOWS = AudioWindowContract(sample_rate=RATE, dtype="f32", window_size=round(RATE * WINDOW_S), channels=1)
LEAD_IN = round(0.3 / WINDOW_S)  # a word may begin more softly than the threshold
LONGEST = round(28 / WINDOW_S)  # Whisper takes 30 s at most
FEWEST_LOUD = round(0.1 / WINDOW_S)  # less is a click, for which Whisper would make up words


@dataclass
class SegmenterConfig:
    threshold_db: float = -40.0  # the level, below full scale, from which a sound counts as speech
    pause_seconds: float = 0.6  # the quiet that ends a sentence


@node(description="Cuts audio into stretches of speech")
class Segmenter:
    def __init__(self, config: SegmenterConfig) -> None:
        self.config = config
        self.windows: list[AudioBlock] = []
        self.heard = 0  # windows since the start
        self.loud = 0  # windows in this stretch
        self.quiet = 0  # windows since the last loud one

    @node.input(delivery_profile="ordered", capacity=256, audio_window=WINDOWS)
    def audio(self) -> None: ...

    @node.output(description="An audio bag for each stretch, with its `start_s` and `end_s` since the audio began")
    def speech(self) -> None: ...

    def on_config(self, ctx: Context, config: SegmenterConfig) -> None:
        self.config = config

    def process(self, ctx: Context) -> None:
        window = ctx.inputs.read("audio", into=AudioBlock)
        if window is None:
            return
        self.windows.append(window)
        self.heard += 1
        if np.mean(window.samples**2) > 10 ** (self.config.threshold_db / 10):
            self.loud, self.quiet = self.loud + 1, 0
        else:
            self.quiet += 1

        if not self.loud:
            del self.windows[:-LEAD_IN]
        elif self.quiet * WINDOW_S >= self.config.pause_seconds or len(self.windows) >= LONGEST:
            self.cut(ctx)

    def stop(self, ctx: Context) -> None:
        self.cut(ctx)  # no pause follows the last sentence

    def cut(self, ctx: Context) -> None:
        if self.loud >= FEWEST_LOUD:
            start_ns = self.windows[0].first_sample_timestamp_ns
            bag = AudioBlock(np.concatenate([window.samples for window in self.windows]), RATE, start_ns).to_bag()
            bag["start_s"] = round((self.heard - len(self.windows)) * WINDOW_S, 2)
            bag["end_s"] = round(self.heard * WINDOW_S, 2)
            ctx.outputs.write("speech", bag, start_ns)
        self.windows, self.loud = [], 0
