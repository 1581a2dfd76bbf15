# shellcheck shell=bash
# What the checks in this folder share. They use fixed ports and system folders, so each runs in namespaces of its own.

set -euo pipefail
repository=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
export repository

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# isolate ARGUMENTS...: starts this script again, as root, with a network that is only loopback and with private mounts.
# It goes on in an empty folder, $scratch. Whatever it has started or written there ends with it.
isolate() {
    if [[ -z ${SPINETAIL_SCRATCH:-} ]]; then
        local as_root=() status=0
        ((EUID == 0)) || as_root=(sudo)
        scratch=$(mktemp -d)
        "${as_root[@]}" timeout --signal=KILL 900 unshare --net --mount --pid --kill-child --mount-proc \
            env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 HOME="$scratch/home" \
            SPINETAIL_SCRATCH="$scratch" bash "$(realpath "$0")" "$@" </dev/null || status=$?
        rmdir "$scratch"
        exit "$status"
    fi
    scratch=$SPINETAIL_SCRATCH
    mount -t tmpfs -o mode=755 scratch "$scratch"
    cd "$scratch" || exit
    mkdir home
    ip link set lo up
}

# Sends all changes to the system's folders into $scratch, where no service manager sees them.
scratch_system() {
    local folder
    for folder in etc usr var; do
        mkdir -p "$scratch"/{upper,work}/$folder
        mount -t overlay -o "lowerdir=/$folder,upperdir=$scratch/upper/$folder,workdir=$scratch/work/$folder" overlay /$folder
    done
    mount -t tmpfs -o mode=755 run /run
}

# eventually COMMAND...: waits until it succeeds. The limit detects a hang, and says nothing about speed.
eventually() {
    local deadline=$((SECONDS + 120))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { tail -n 30 "$scratch"/*.log >&2 || true; fail "this never succeeded: $*"; }
        sleep 0.1
    done
}

# start COMMAND...: runs a broker as $broker, and waits until it listens.
start() {
    : >"$scratch/broker.log"
    "$@" >>"$scratch/broker.log" 2>&1 &
    broker=$!
    eventually grep 'listening on' "$scratch/broker.log"
}

stop() {
    kill "$broker"
    wait "$broker"
}

# prints TEXT COMMAND...: it must succeed, and mention the text.
prints() {
    local output
    output=$("${@:2}" 2>&1) || fail "${*:2} failed: $output"
    [[ $output == *"$1"* ]] || fail "${*:2} did not print \"$1\", but: $output"
}

# refuses TEXT COMMAND...: it must fail, and mention the text.
refuses() {
    local output
    if output=$("${@:2}" 2>&1); then fail "${*:2} succeeded: $output"; fi
    [[ $output == *"$1"* ]] || fail "${*:2} did not print \"$1\", but: $output"
}
