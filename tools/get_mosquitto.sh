#!/bin/sh
# Put Debian's Mosquitto in .tools/bin, where the tests look for it, unless the machine has one.
set -eu
PATH="$PATH:/usr/sbin:$PWD/.tools/bin"
command -v mosquitto >/dev/null && exit
if ! command -v apt-get >/dev/null || ! sh tools/unpack_debs.sh mosquitto mosquitto-clients; then
    echo "Could not get Mosquitto, so the tests that need a broker will be skipped and listed." >&2
    exit 1
fi
root="$PWD/.tools/root"
libraries=$(find "$root" -name '*.so.*' -exec dirname {} + | sort -u | paste -sd:)
mkdir -p .tools/bin
for program in "$root"/usr/sbin/mosquitto "$root"/usr/bin/mosquitto_*; do
    wrapper=".tools/bin/$(basename "$program")"
    printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' "$libraries" "$program" >"$wrapper"
    chmod +x "$wrapper"
done
