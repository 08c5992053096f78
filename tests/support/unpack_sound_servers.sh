#!/bin/sh
# Unpacks Debian's pulseaudio and pipewire-alsa into build/sound-servers, for sound_servers.py.
# They are not installed: each conflicts with the other, and would take over a desktop's sound and ALSA's `default`.
set -eu

folder=$(dirname -- "$0")/../../build/sound-servers
# Each has to match the libraries that are installed.
pulseaudio=$(dpkg-query -W -f '${Version}\n' libpulse0 | head -n 1)
pipewire=$(dpkg-query -W -f '${Version}\n' pipewire | head -n 1)
grep -qsxF "$pulseaudio $pipewire" "$folder/versions" && exit

rm -rf "$folder"
mkdir -p "$folder"
cd "$folder"
apt-get download "pulseaudio=$pulseaudio" "pipewire-alsa=$pipewire" ||
    apt-get download pulseaudio pipewire-alsa # a mirror keeps only the newest revision
for package in *.deb; do
    dpkg-deb --extract "$package" .
    rm "$package"
done
echo "$pulseaudio $pipewire" >versions
