#!/bin/sh
# Unpack Debian packages, and those that they need and this machine lacks, into .tools/root.
# It needs no root, and starts no service.
set -eu
apt="$PWD/.tools/apt"
mkdir -p "$apt/lists/partial" "$apt/cache/archives/partial"
get() {
    apt-get -qq -o Dir::State::Lists="$apt/lists" -o Dir::Cache="$apt/cache" -o Debug::NoLocking=1 \
        -o APT::Sandbox::User="$(id -un)" "$@"
}
get update
names=$(get --simulate --reinstall --no-install-recommends install "$@" | awk '$1 == "Inst" {print $2}')
cd "$apt"
# shellcheck disable=SC2086
get download $names
for package in ./*.deb; do dpkg-deb --extract "$package" ../root; done
cd .. && rm -r apt
