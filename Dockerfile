# Run `./x wheel` first. docs/install.md says how to use the image.
FROM python:3.13-slim-trixie

RUN --mount=type=bind,source=build/wheel,target=/wheel \
    pip install --no-cache-dir /wheel/*_"$(uname -m)".whl \
    && useradd --uid 1000 --create-home tatolab \
    && install -d -o tatolab -m 700 /state /project

USER 1000
ENV XDG_STATE_HOME=/state
VOLUME /state
WORKDIR /project

# The runtime is process 1: it collects orphans, and stops its streams in order on SIGTERM.
CMD ["tatolab", "runtime"]
