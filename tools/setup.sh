# The set-up steps of ./x, which sources this in the repository's root.

fail() {
    echo "error: $*" >&2
    exit 1
}

# Runs a command, and shows what it printed only if it fails.
quietly() {
    mkdir -p build
    "$@" </dev/null >build/setup.log 2>&1 && return
    tail -n 60 build/setup.log >&2
    fail "this failed: $*. Its whole output is in $PWD/build/setup.log"
}

# Installs what is missing from the named sections of packages.txt.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu: install the equivalents of packages.txt yourself." >&2
        return
    fi
    missing=
    for section; do
        for package in $(sed -n "/^\[$section\]/,/^\$/{/^[a-z]/p}" packages.txt); do
            dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
                missing="$missing $package"
        done
    done
    [ -n "$missing" ] || return 0

    echo "Installing$missing" >&2
    as_root=
    if [ "$(id -u)" -ne 0 ]; then
        sudo true || fail "that takes root. As root, run: apt-get update && apt-get install$missing"
        as_root=sudo
    fi
    # One unreachable source fails the update, and may not be one that is needed.
    $as_root apt-get -qq update </dev/null >&2 || true
    quietly $as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends -o DPkg::Lock::Timeout=120 $missing
    case $missing in *nats-server*)
        echo "The nats-server package starts a service, which listens where /etc/nats-server.conf says (Debian: on" \
            "127.0.0.1 only). Nothing here uses it. To stop it: sudo systemctl disable --now nats-server" >&2
        ;;
    esac
}

# install_python VENV -r|-c FILE [PACKAGE...]: pip runs again only when FILE has changed.
install_python() {
    venv=$1
    stamp=$venv/installed$2-${3##*/}
    shift
    # The system's Python, since python3-dev has that one's headers. A venv that has moved is made again.
    "$venv/bin/pip" --version >/dev/null 2>&1 || quietly /usr/bin/python3 -m venv --clear "$venv"
    cmp -s "$2" "$stamp" && return
    echo "Installing Python packages into $venv" >&2
    quietly "$venv/bin/pip" install --disable-pip-version-check "$@"
    cp "$2" "$stamp"
}

# The first generation's MCP client has the same package name as the current one, so it gets a folder of its own.
# What it needs is in requirements-dev.txt.
install_older_mcp() {
    version=1.30.0
    [ -d "build/venv/mcp-1/mcp-$version.dist-info" ] && return
    rm -rf build/venv/mcp-1
    quietly build/venv/bin/pip install --disable-pip-version-check --no-deps --target build/venv/mcp-1 "mcp==$version"
}

# The tests run PulseAudio and PipeWire's ALSA plugin from build/. Installed, each would conflict with the other, and take
# over a desktop's sound. Their versions have to match the libraries that are installed.
unpack_sound_servers() {
    folder=build/sound-servers
    pulseaudio=$(dpkg-query -W -f '${Version}\n' libpulse0 | head -n 1)
    pipewire=$(dpkg-query -W -f '${Version}\n' pipewire | head -n 1)
    grep -qsxF "$pulseaudio $pipewire" "$folder/versions" && return
    rm -rf "$folder"
    mkdir -p "$folder"
    # A mirror keeps only the newest revision, and this machine's list of packages may be old or absent.
    quietly sh -c "cd $folder; apt-get download pulseaudio=$pulseaudio pipewire-alsa=$pipewire ||
        { apt-get -qq update; apt-get download pulseaudio pipewire-alsa; }"
    for package in "$folder"/*.deb; do
        dpkg-deb --extract "$package" "$folder"
    done
    echo "$pulseaudio $pipewire" >"$folder/versions"
}

# Builds the product, given the sections of packages.txt to install first.
set_up() {
    install_packages "$@"
    install_python build/venv -c requirements-dev.txt mcap numpy zstandard
    echo "Building" >&2
    grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$PWD" build/release/CMakeCache.txt || rm -rf build/release
    quietly cmake --preset release
    quietly cmake --build build/release
}
