#!/bin/sh
# Installs what is missing, builds, and runs one job. Everything that it makes is under build/.
set -eu

usage() {
    cat <<END
usage: ./x demo [VIDEO]         run the two examples and look inside them
       ./x test [STAGE...]      run every check, those named, or the quick ones
       ./x build                build build/release/bin/tatolab
       ./x wheel [--cpu CPU]    build a self-contained wheel into build/wheel/
       ./x platforms [NAME...]  run the demo, the tests or the wheel in bare Debian systems
       ./x bench [OPTION...]    measure beside the peers
       ./x chaos [OPTION...]    do harm to running streams, and check every byte and count
       ./x soak [OPTION...]     check that memory and descriptors stay flat
       ./x gallery [NAME...]    score diagnose on broken and healthy streams
       ./x faults [OPTION...]   fail each allocation, descriptor and write of a load, a reload and a store
       ./x fuzz [OPTION...]     fuzz the parsers
END
}

job=${1:-}
[ $# -eq 0 ] || shift
caller=$PWD
CDPATH='' cd -- "$(dirname -- "$0")"
. tools/setup.sh

case $job in
build)
    set_up build
    echo "Built. To use it: export PATH=\"$PWD/build/release/bin:\$PATH\""
    ;;
demo)
    set_up build demo
    exec build/venv/bin/python -u -m tools.demo --caller "$caller" "$@"
    ;;
bench)
    set_up build bench
    install_python build/venv -r requirements-dev.txt
    install_python build/peers -r bench/requirements.txt
    exec build/venv/bin/python -u -m bench "$@"
    ;;
chaos | soak)
    set_up build
    install_python build/venv -r requirements-dev.txt
    exec build/venv/bin/python -u -m "tests.chaos.$job" "$@"
    ;;
gallery)
    set_up build
    install_python build/venv -r requirements-dev.txt
    TATOLAB_BUILD=build/release exec build/venv/bin/python -u -m tests.gallery.score "$@"
    ;;
faults)
    install_packages build test
    install_python build/venv -r requirements-dev.txt
    quietly cmake --preset dev
    quietly cmake --build build/dev
    exec build/venv/bin/python -u -m tests.faults "$@"
    ;;
fuzz)
    install_packages build test
    install_python build/venv -r requirements-dev.txt
    install_python build/venv -r requirements-fuzz.txt
    exec build/venv/bin/python -u -m tools.fuzz "$@"
    ;;
wheel)
    install_packages roots
    exec /usr/bin/python3 -Bu -m tools.wheel "$@"
    ;;
platforms)
    install_packages roots platforms
    exec /usr/bin/python3 -Bu -m tools.platforms --caller "$caller" "$@"
    ;;
test)
    trap 'echo "0 passed, 1 failed"' EXIT
    install_packages build demo test
    install_python build/venv -r requirements-dev.txt
    install_older_mcp
    unpack_sound_servers
    exec build/venv/bin/python -u -m tools.check "$@"
    ;;
help | -h | --help) usage ;;
*)
    usage >&2
    exit 2
    ;;
esac
