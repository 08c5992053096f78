"""Turns speech into text as it comes, a sentence at a time.

It listens to the default microphone. TRANSCRIBER_AUDIO names a sound or video file to read instead, and TRANSCRIBER_URL
an HTTP endpoint to which each sentence is posted.
"""

import os

from nodes.segmenter import Segmenter
from nodes.webhook import Webhook
from nodes.whisper import Whisper

from tatolab.stream import FileSource, MicrophoneSource, StreamBuilder, stream


@stream
def transcriber(b: StreamBuilder) -> None:
    if path := os.environ.get("TRANSCRIBER_AUDIO"):
        source = b.add(FileSource, name="source", config={"path": path, "realtime": False})
    else:
        source = b.add(MicrophoneSource, name="source")

    segmenter, whisper = b.add(Segmenter, name="segmenter"), b.add(Whisper, name="whisper")
    b.connect(source.output("audio"), segmenter.input("audio"))
    b.connect(segmenter.output("speech"), whisper.input("speech"))
    b.expose(whisper.output("sentences"))

    if url := os.environ.get("TRANSCRIBER_URL"):
        webhook = b.add(Webhook, name="webhook", config={"url": url})
        b.connect(whisper.output("sentences"), webhook.input("sentences"))
