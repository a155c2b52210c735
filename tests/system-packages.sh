#!/bin/sh
# Installs the real peers that tests run against, where apt may be used without a password.
set -eu
packages="mosquitto mosquitto-clients openssl chromium aravis-tools iproute2 libfreenect-dev libfreenect-bin
          libusb-1.0-0 libudev1 libegl1 libgl1 libgomp1 gcc git
          python3-gi gir1.2-gst-rtsp-server-1.0 gstreamer1.0-plugins-base gstreamer1.0-plugins-good
          gstreamer1.0-plugins-ugly vlc-bin vlc-plugin-base gnumeric"

command -v apt-get >/dev/null || { echo "no apt here: tests that need these are skipped:" $packages; exit 0; }
missing=$(for package in $packages; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || echo "$package"
done)
[ -n "$missing" ] || exit 0
sudo=""
[ "$(id -u)" = 0 ] || sudo="sudo -n"
$sudo true 2>/dev/null || { echo "cannot install packages: tests that need these are skipped:" $missing; exit 0; }
$sudo apt-get update -qq
install() { $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null; }
# shellcheck disable=SC2086
install $missing || for package in $missing; do install "$package" || echo "could not install $package"; done
