"""licences.py WHEEL PREFIX HOST: lists in an unpacked wheel the libraries that it carries, with their licences.

It runs in the root that the wheel was built in, and needs only the standard library.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

# By Debian's source package. A library that is not here stops the build, so that someone reads its licence first.
LICENCES = {
    "dav1d": "BSD-2-Clause",
    "ffmpeg": "GPL-2.0-or-later, as it is built with x264 and x265",
    "gmp": "LGPL-3.0-or-later OR GPL-2.0-or-later",
    "gnutls28": "LGPL-2.1-or-later",
    "jansson": "MIT",
    "libffi": "MIT",
    "libidn2": "LGPL-3.0-or-later OR GPL-2.0-or-later",
    "libmicrohttpd": "LGPL-2.1-or-later",
    "libsdl2": "Zlib",
    "libsodium": "ISC",
    "libspng": "BSD-2-Clause",
    "libtasn1-6": "LGPL-2.1-or-later",
    "libunistring": "LGPL-3.0-or-later OR GPL-2.0-or-later",
    "libuv1": "MIT",
    "libvpx": "BSD-3-Clause",
    "msgpack-c": "BSL-1.0",
    "nats.c": "Apache-2.0",
    "nettle": "LGPL-3.0-or-later OR GPL-2.0-or-later",
    "numactl": "LGPL-2.1-only",
    "nv-codec-headers": "MIT",
    "openssl": "Apache-2.0",
    "opus": "BSD-3-Clause",
    "p11-kit": "BSD-3-Clause",
    "protobuf-c": "BSD-2-Clause",
    "srt": "MPL-2.0",
    "vulkan-loader": "Apache-2.0",
    "x264": "GPL-2.0-or-later",
    "x265": "GPL-2.0-or-later",
}
# Debian's packages that are compiled or linked into our own programs, and so have no file in the wheel.
BUILT_IN = ("libjansson-dev", "libmsgpack-dev", "libuv1-dev", "libvulkan-dev")
SOURCE_OF_OWN_BUILD = {"libav": "ffmpeg", "libsw": "ffmpeg", "libSDL2": "libsdl2"}

HEADER = """\
# Libraries in this wheel

Each has its notices in the file of its name, in this folder. `common/` has the licences that those refer to.
A version with a Debian revision is that of a source package of Debian 12. The others were built from the makers' own
archive in Debian 13's source package, by `tools/wheel/libraries.sh` in Tatolab's source. Of vulkan-loader and
nv-codec-headers, only headers were used.

x264 and x265 are under the GPL, and so this FFmpeg is too. `tatolab-ffmpeg`, `tatolab-viewer`, `tatolab-alsa` and
`_audio.abi3.so` link it.
Whoever passes this wheel on has to meet the GPL's terms for those parts. Tatolab's own code has no licence yet.

| Library | Version | Licence | Files |
|---|---|---|---|
"""


def ask(*command: str) -> str:
    return subprocess.check_output(command, text=True)


def describe_package(package: str) -> tuple[str, str, Path]:
    """Its source's name and version, and its notices."""
    source, version = ask("dpkg-query", "-W", "-f", "${source:Package} ${source:Version}\n", package).split()[:2]
    return source, version, Path("/usr/share/doc", package.partition(":")[0], "copyright")


def main(wheel: Path, prefix: Path, host: str) -> None:
    own_builds = prefix.glob("share/doc/*/version")
    found = {file.parent.name: (file.read_text().strip(), file.with_name("copyright")) for file in own_builds}
    files: dict[str, list[str]] = {}

    def add_package(package: str) -> str:
        source, version, notices = describe_package(package)
        found[source] = version, notices
        return source

    for package in BUILT_IN:
        add_package(package)
    for library in sorted(wheel.glob("*.libs/*")):
        name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)  # auditwheel adds a hash
        source = next((source for start, source in SOURCE_OF_OWN_BUILD.items() if name.startswith(start)), None)
        source = source or add_package(ask("dpkg-query", "-S", f"*/{host}/{name}").partition(": ")[0])
        files.setdefault(source, []).append(library.name)

    if unknown := found.keys() - LICENCES.keys():
        sys.exit(f"error: the wheel has libraries whose licences are not in {__file__}: {', '.join(sorted(unknown))}")
    folder = next(wheel.glob("*.dist-info")) / "licenses"
    shutil.copytree("/usr/share/common-licenses", folder / "common")
    rows = []
    for source, (version, notices) in sorted(found.items()):
        shutil.copy(notices, folder / f"{source}.txt")
        rows.append(
            f"| {source} | {version} | {LICENCES[source]} | {', '.join(files.get(source, ['compiled in']))} |\n"
        )
    (folder / "README.md").write_text(HEADER + "".join(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
