"""Runs a Whisper model from Hugging Face on each stretch of speech."""

from dataclasses import dataclass

from tatolab.stream import AudioBlock, Context, log, node


@dataclass
class WhisperConfig:
    model: str = "openai/whisper-base"  # a name on Hugging Face, or a folder
    language: str | None = None  # such as "en"; without it, the model guesses for each sentence


@node(setup_timeout_s=300, description="Turns speech into text")
class Whisper:
    def __init__(self, config: WhisperConfig) -> None:
        self.config = config

    @node.input(delivery_profile="ordered", capacity=64)
    def speech(self) -> None: ...

    @node.output(description="`text`, with its `start_s` and `end_s`")
    def sentences(self) -> None: ...

    def setup(self, ctx: Context) -> None:
        # At the top of the file, this import would cost every load of the stream, and so every save, several seconds.
        from transformers import pipeline

        self.transcribe = pipeline("automatic-speech-recognition", model=self.config.model)
        log.info("model loaded", model=self.config.model)

    def process(self, ctx: Context) -> None:
        bag = ctx.inputs.read("speech")
        if bag is None:
            return
        options = {"language": self.config.language, "num_beams": 1}
        text = self.transcribe(AudioBlock.from_bag(bag).samples[:, 0], generate_kwargs=options)["text"].strip()
        if text:
            log.info(text, start_s=bag["start_s"])
            ctx.outputs.write("sentences", {"text": text, "start_s": bag["start_s"], "end_s": bag["end_s"]})
