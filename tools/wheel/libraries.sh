#!/bin/sh
# libraries.sh CPU PREFIX: builds the libraries whose Debian packages do not suit a wheel. It runs in the root
# that ./x wheel makes, with PKG_CONFIG_LIBDIR set for that CPU.
set -eu

cpu=$1
prefix=$2
host=$cpu-linux-gnu

# Enters the source of a Debian package, as its makers released it. The prefix gets its version and its licence files.
fetch() {
    cd "$(mktemp -d)"
    apt-get -qq source --tar-only "$1"
    tar -xf "$1"_*.orig.tar.?z
    notes=$prefix/share/doc/$1
    mkdir -p "$notes"
    echo "$1"_*.orig.tar.?z | sed 's/.*_//; s/\.orig.*//' >"$notes/version"
    cd ./*/
    shift
    cat "$@" >"$notes/copyright"
}

# NVENC and NVDEC need only headers: FFmpeg opens the driver's library when it is asked for.
fetch nv-codec-headers /dev/null
sed '/\*\//q' include/ffnvcodec/nvEncodeAPI.h >"$notes/copyright"
make PREFIX="$prefix" install

# Debian's links the libraries of every display and sound server. This one opens the display's when it needs them.
fetch libsdl2 LICENSE.txt
cmake -G Ninja -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$cpu" -DCMAKE_C_COMPILER="$host-gcc" \
    -DCMAKE_CXX_COMPILER="$host-g++" -DSDL_STATIC=OFF -DSDL_TEST=OFF -DSDL_RPATH=OFF \
    -DSDL_AUDIO=OFF -DSDL_HAPTIC=OFF -DSDL_HIDAPI=OFF -DSDL_POWER=OFF -DSDL_SENSOR=OFF
cmake --build build --target install

# Debian has no static one, which the tatolab command needs.
fetch libspng LICENSE
"$host-gcc" -O2 -fPIC -c spng/spng.c
"$host-ar" rc "$prefix/lib/libspng.a" spng.o
cp spng/spng.h "$prefix/include/"
cat >"$prefix/lib/pkgconfig/spng.pc" <<END
Name: spng
Description: PNG
Version: $(cat "$notes/version")
Cflags: -I$prefix/include
Libs: -L$prefix/lib -lspng -lz -lm
END

# Debian's brings 138 libraries. This one has every decoder and file format of FFmpeg's own, AV1, WebM's alpha, and
# the encoders and muxers that the built-ins use.
# Not VA-API: libva has to match the machine's driver, and FFmpeg cannot open it on demand.
fetch ffmpeg LICENSE.md COPYING.GPLv2 COPYING.LGPLv2.1
./configure --prefix="$prefix" --enable-cross-compile --cross-prefix="$host-" --arch="$cpu" --target-os=linux \
    --pkg-config=pkg-config --enable-shared --disable-static --disable-debug --disable-autodetect \
    --disable-programs --disable-doc --disable-avdevice --disable-avfilter --disable-postproc \
    --enable-gpl --enable-gnutls --enable-zlib --enable-libdav1d --enable-libopus --enable-libx264 --enable-libx265 \
    --enable-libsrt --enable-libvpx --enable-ffnvcodec --enable-nvenc --enable-nvdec \
    --disable-encoders --enable-encoder=aac,mjpeg,libopus,libx264,libx265,h264_nvenc,hevc_nvenc \
    --disable-muxers --enable-muxer=flv,mp4,mpegts,rtsp
make -j"$(nproc)" install
