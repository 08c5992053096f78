"""A stream with a live view."""

from tatolab.stream import FileSource, StreamBuilder, WebViewer, stream


@stream
def viewed(b: StreamBuilder) -> None:
    camera = b.add(FileSource, config={"path": "film.mp4", "loop": True})
    b.connect(camera.output("video"), b.add(WebViewer, name="viewer", config={"port": 0}).input("video"))
