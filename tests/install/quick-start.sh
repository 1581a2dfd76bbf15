#!/usr/bin/env bash
# Types the shell blocks of the README's quick start, line by line, and compares the last output with the README's.
# A PROGRAM, if one is given, takes the place of `cargo install`.
# shellcheck source=tests/install/steps.sh
source "$(dirname "$0")/steps.sh"

# blocks LANGUAGE: the lines of such blocks, up to the first heading after the quick start.
blocks() {
    awk -v opening="\`\`\`$1" '/^## / && !/^## Quick start/ { exit } /^```$/ { on = 0 } on; $0 == opening { on = 1 }' \
        "$repository/README.md" | sed 's/  *# .*//'
}

if (($# == 0)); then
    # Cargo may need the network, so this part is not isolated.
    root=$(mktemp -d)
    trap 'rm -rf "$root"' EXIT
    (cd "$repository" && CARGO_INSTALL_ROOT=$root bash -ec "$(blocks sh | grep '^cargo install')")
    "$0" "$root/bin/spinetail"
    exit
fi
program=$(realpath "$1")
isolate "$program"
PATH=$(dirname "$program"):$PATH
cp -r "$repository/examples" .

mapfile -t lines < <(blocks sh)
for line in "${lines[@]}"; do
    echo "\$ $line"
    case $line in
    'cargo install'*) ;;
    cargo*) grep -qxF "step $line" "$repository/.ci/run" || fail "the README has \"$line\", which .ci/run does not run" ;;
    'spinetail run')
        start spinetail run
        spinetail pub -t hello -m world -q 1
        stop
        ;;
    # As a reader does, wait for a broker to come up or to go.
    *'&')
        log=$(mktemp --tmpdir=. XXXX.log)
        eval "$line" 2>"$log"
        eventually grep 'listening on' "$log"
        ;;
    'kill -9'*)
        eval "$line"
        wait $! || true
        ;;
    *) eval "$line" >>output ;;
    esac
done
cat output
[[ -s output && $(tail -n 1 output) == "$(blocks text)" ]] || fail "the README promises: $(blocks text)"
