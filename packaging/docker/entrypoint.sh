#!/bin/sh
# A container is reached from outside, so `run` starts only once it has been told who may connect. Any other command
# goes to spinetail as it is.
set -eu

here=$(dirname "$0")
config=${SPINETAIL_CONFIG:-/etc/spinetail/routerconfig.xml}

refuse() {
    printf 'error: %s\n' "$1" >&2
    cat >&2 <<'END'
Give exactly one of these:
  -e SPINETAIL_PASSWORD=...            a password or its hash, for the user SPINETAIL_USER (default: spinetail)
  -e SPINETAIL_PASSWORD_FILE=PATH      the same, from a file such as a Docker secret
  -e SPINETAIL_ALLOW_ANONYMOUS=true    whoever reaches the port may read and write everything
  -v FOLDER:/etc/spinetail:ro          your own routerconfig.xml
END
    exit 1
}

case ${1:-} in
run) shift ;;
--help | -h | --version | -V | [!-]*) exec spinetail "$@" ;;
esac

choices=0
choose() {
    choices=$((choices + 1))
    choice=$1
}
for argument; do
    case $argument in --config | --config=*) choose argument ;; esac
done
if [ "$choices" = 0 ] && { [ -n "${SPINETAIL_CONFIG:-}" ] || [ -e "$config" ]; }; then choose file; fi
[ -z "${SPINETAIL_PASSWORD:-}" ] || choose password
[ -z "${SPINETAIL_PASSWORD_FILE:-}" ] || choose password-file
case ${SPINETAIL_ALLOW_ANONYMOUS:-false} in
true) choose anonymous ;;
false) ;;
*) refuse 'SPINETAIL_ALLOW_ANONYMOUS must be true or false.' ;;
esac
[ "$choices" -gt 0 ] || refuse 'nothing says who may connect.'
[ "$choices" = 1 ] || refuse 'several settings say who may connect.'

case $choice in
argument) exec spinetail run "$@" ;;
file) exec spinetail run --config "$config" "$@" ;;
anonymous) exec spinetail run --config "$here/anonymous.xml" "$@" ;;
password-file) SPINETAIL_PASSWORD=$(cat -- "$SPINETAIL_PASSWORD_FILE") ;;
esac
case $SPINETAIL_PASSWORD in *[![:space:]]*) ;; *) refuse 'the password is empty.' ;; esac
export SPINETAIL_PASSWORD SPINETAIL_USER="${SPINETAIL_USER:-spinetail}"
exec spinetail run --config "$here/password.xml" "$@"
