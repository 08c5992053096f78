#!/bin/sh
# pack.sh CPU PREFIX: builds ~/tatolab into ~/wheel/, with the libraries that it links. It runs in the root that
# ./x wheel makes, after libraries.sh.
set -eu

cpu=$1
prefix=$2
host=$cpu-linux-gnu

python3 -m venv packing
PATH=$PWD/packing/bin:$PATH
pip install -r tatolab/tools/wheel/requirements.txt

CMAKE_ARGS="-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=$cpu -DCMAKE_C_COMPILER=$host-gcc -DTL_EVERY_PART=ON"
CMAKE_ARGS="$CMAKE_ARGS -DTL_CLI_ARCHIVES=-l:libuv_a.a,-l:libjansson.a"
export CMAKE_ARGS LDFLAGS="-s -Wl,-rpath-link,$prefix/lib"
_PYTHON_HOST_PLATFORM=linux_$cpu pip wheel --no-deps -w plain ./tatolab

# ALSA's library loads plug-ins, so it has to be the machine's own. auditwheel takes only `auto` for another CPU's wheel.
auditwheel repair --ldpaths "$prefix/lib:/usr/lib/$host:/lib/$host" --plat auto \
    --exclude libasound.so.2 -w repaired plain/*.whl
ls repaired/*manylinux_2_3[45]_"$cpu".whl # fails if anything needs a newer glibc than Ubuntu 22.04's

wheel unpack -d unpacked repaired/*.whl
python tatolab/tools/wheel/licences.py unpacked/* "$prefix" "$host"
mkdir wheel
wheel pack -d wheel unpacked/*
