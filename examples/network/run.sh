#!/usr/bin/env bash
# Runs three linked routers on loopback. Enter kills or restarts the relay, and Ctrl-C stops all.
set -euo pipefail
cd "$(dirname "$0")/../.."

target=${CARGO_TARGET_DIR:-target}
data=${1:-$target/network}
cargo build -p spinetail -p spinetail-mio -p spinetail-smol

# Each router gets its own process group. Otherwise Ctrl-C and then `stop` would be two signals, which means "at once".
set -m

# start ROUTER PROGRAM
start() {
    (
        exec 2> >(while IFS= read -r line; do printf '%-5s | %s\n' "$1" "$line"; done)
        exec "$target/debug/$2" run --config "examples/network/$1.xml" --data-dir "$data/$1"
    ) </dev/null &
}

stop() {
    for router in $(jobs -pr); do kill "$router" 2>/dev/null || true; done
    wait
}
trap stop EXIT
trap exit INT TERM HUP

start hub spinetail
start site "${SITE:-spinetail}"
while true; do
    start relay "${RELAY:-spinetail}"
    relay=$!
    echo "== The relay is starting. Enter kills it, and Ctrl-C stops everything."
    read -r || break
    kill -KILL "$relay" || true
    wait "$relay" 2>/dev/null || true
    echo "== The relay is dead, and the site is cut off. Enter starts it again."
    read -r || break
done
# With no more input, run until a signal comes.
wait
