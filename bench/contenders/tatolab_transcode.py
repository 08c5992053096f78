"""Tatolab's side of the `transcode` row. The command sets both paths."""

from tatolab.stream import FileSource, H264Encoder, Mp4Sink, StreamBuilder, stream


@stream
def transcode(b: StreamBuilder) -> None:
    source = b.add(FileSource, name="source", config={"path": "in.mp4", "realtime": False})
    encoder = b.add(H264Encoder, config={"encoder": "software"})
    sink = b.add(Mp4Sink, name="sink", config={"path": "out.mp4"})
    b.connect(source.output("video"), encoder.input("video"))
    b.connect(encoder.output("encoded_video"), sink.input("tracks"))
