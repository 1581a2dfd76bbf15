#!/usr/bin/env bash
# Runs the Dockerfile's entry point and health check with PROGRAM, as its user and with its paths, but without Docker.
# 127.0.0.2 stands for a published port: a listener that is bound to loopback does not answer there.
# shellcheck source=tests/install/steps.sh
source "$(dirname "$0")/steps.sh"
program=$(realpath "${1:?usage: container.sh PROGRAM}")
isolate "$program"
scratch_system

instruction() {
    sed -n "s/^$1 //p" "$repository/Dockerfile" | tr -d '[]",'
}

IFS=: read -r user group < <(instruction USER)
read -r folder destination < <(instruction COPY | grep '^packaging/')
read -ra health < <(instruction 'HEALTHCHECK .* CMD')
entrypoint=$(instruction ENTRYPOINT)
readonly inside=(setpriv --reuid "$user" --regid "$group" --clear-groups env "$(instruction ENV)")
readonly run=("$entrypoint" "$(instruction CMD)")
install "$program" /usr/local/bin/spinetail
cp -r "$repository/$folder" "$destination"
install -d -o "$user" -g "$group" -m 0700 "$(instruction VOLUME)"

echo '-- it refuses to start until exactly one kind of access is chosen'
refuses 'nothing says who may connect' "${inside[@]}" "${run[@]}"
refuses 'several settings' "${inside[@]}" SPINETAIL_PASSWORD=a SPINETAIL_ALLOW_ANONYMOUS=true "${run[@]}"
refuses 'true or false' "${inside[@]}" SPINETAIL_ALLOW_ANONYMOUS=no "${run[@]}"
refuses 'password is empty' "${inside[@]}" SPINETAIL_PASSWORD_FILE=/dev/null "${run[@]}"
refuses 'no broker is running' "${inside[@]}" "${health[@]}"
prints spinetail "${inside[@]}" "$entrypoint" --version

echo '-- a password is text, and is needed'
readonly password='"/><&'\'' *'
start "${inside[@]}" SPINETAIL_PASSWORD="$password" "${run[@]}"
prints router "${inside[@]}" "${health[@]}"
refuses refused spinetail pub -h 127.0.0.2 -t value -n
refuses refused spinetail pub -h 127.0.0.2 -u spinetail -P wrong -t value -n
spinetail pub -h 127.0.0.2 -u spinetail -P "$password" -t value -m kept -q 1 -r
stop
refuses 'no broker is running' "${inside[@]}" "${health[@]}"

echo '-- it may be a hash in a file, and the volume keeps the data'
echo sesame | "${inside[@]}" "$entrypoint" passwd >secret
start "${inside[@]}" SPINETAIL_USER=pump SPINETAIL_PASSWORD_FILE="$scratch/secret" "${run[@]}"
prints kept spinetail sub -h 127.0.0.2 -u pump -P sesame -t value -C 1 -W 60
stop

echo '-- open access, with further options'
start "${inside[@]}" SPINETAIL_ALLOW_ANONYMOUS=true "$entrypoint" --log-format json --console 0.0.0.0:18830
prints '18830' "${inside[@]}" spinetail console
prints kept spinetail sub -h 127.0.0.2 -t value -C 1 -W 60
prints '"level"' cat broker.log
stop

echo '-- a mounted configuration is used, and a password beside it is not passed over'
install -D -m 644 "$repository/examples/cut-link/hub.xml" /etc/spinetail/routerconfig.xml
refuses 'several settings' "${inside[@]}" SPINETAIL_PASSWORD=a "${run[@]}"
start "${inside[@]}" "${run[@]}"
prints hub "${inside[@]}" "${health[@]}"
stop
