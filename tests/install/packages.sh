#!/usr/bin/env bash
# Installs the Debian package and the tarball in DIR into a scratch system, and uses them as docs/install.md says.
# No systemd runs there, so the unit is analysed, and its commands are run as its user.
# shellcheck source=tests/install/steps.sh
source "$(dirname "$0")/steps.sh"
packages=$(realpath "${1:?usage: packages.sh DIR}")
isolate "$packages"
scratch_system

readonly as_service=(setpriv --reuid spinetail --regid spinetail --clear-groups --no-new-privs)
readonly as_stranger=(setpriv --reuid nobody --regid nogroup --clear-groups)
readonly config=/etc/spinetail/routerconfig.xml

# use_unit FILE
use_unit() {
    prints '' systemd-analyze verify "$1"
    # The scale goes from 0 to 100, and a unit with no hardening has over 90.
    prints 'Overall exposure' systemd-analyze security --offline=true --threshold=20 "$1"
    read -ra exec_start < <(sed -n 's/^ExecStart=//p' "$1")
    read -ra exec_reload < <(sed -n 's/^ExecReload=//p' "$1")
}

expect_the_stored_value() {
    start "${as_service[@]}" "${exec_start[@]}"
    prints kept spinetail sub -h 127.0.0.2 -u device -P sesame -t value -C 1 -W 60
    stop
}

echo '-- the Debian package is sound'
deb=$(echo "$packages"/spinetail_*.deb)
# A package that is built without MAINTAINER has no mail address.
lintian --allow-root --fail-on error,warning --suppress-tags bogus-mail-host,bogus-mail-host-in-debian-changelog,root-in-contact "$deb"
prints 'Setting up spinetail' dpkg --install "$deb"
[[ -L /etc/systemd/system/multi-user.target.wants/spinetail.service ]] || fail 'the unit is not enabled'
use_unit /usr/lib/systemd/system/spinetail.service

echo '-- it serves only this machine, and only root and the service can see its secrets or command it'
start "${as_service[@]}" "${exec_start[@]}"
spinetail pub -t value -m kept -q 1 -r
refuses 'refused' spinetail pub -h 127.0.0.2 -t value -n
prints router spinetail status
prints '#token=' spinetail console
spinetail backup "$scratch/backup" >/dev/null
refuses 'run this as that user' "${as_stranger[@]}" spinetail status
refuses 'Permission denied' "${as_stranger[@]}" cat $config

echo '-- a reload refuses a bad file, and opens the port once there is a password'
sed -i '/<!-- DELETE/d; /DELETE -->/d' $config
refuses device.hash "${as_service[@]}" "${exec_reload[@]}"
echo sesame | spinetail passwd >/etc/spinetail/device.hash
prints reloaded "${as_service[@]}" "${exec_reload[@]}"
refuses 'refused' spinetail pub -h 127.0.0.2 -t other -n
spinetail pub -h 127.0.0.2 -u device -P sesame -t other -n -q 1
stop

echo '-- an upgrade, a removal and a purge keep the data'
prints 'Setting up spinetail' dpkg --install "$deb"
expect_the_stored_value
prints Removing dpkg --remove spinetail
[[ ! -e /usr/bin/spinetail ]] || fail 'the program is still there'
cp $config "$scratch"
prints '/var/lib/spinetail is kept' dpkg --purge spinetail
[[ ! -L /etc/systemd/system/multi-user.target.wants/spinetail.service ]] || fail 'the unit is still enabled'

echo '-- the tarball serves a restored backup, and has its man pages and completions'
rm -r /var/lib/spinetail
cp -a "$scratch/backup" /var/lib/spinetail
chown -R spinetail: /var/lib/spinetail
tar -xf "$packages"/spinetail-*.tar.gz -C /usr/local --strip-components=1 --no-overwrite-dir --keep-directory-symlink
hash -r
prints 'is valid' spinetail check --config /usr/local/share/doc/spinetail/routerconfig.xml
cp "$scratch/routerconfig.xml" $config
use_unit /usr/local/lib/systemd/system/spinetail.service
expect_the_stored_value
prints '--data-dir' man spinetail-run
# shellcheck disable=SC2016 # The inner shell expands it.
prints reload bash -c 'source /usr/local/share/bash-completion/completions/spinetail
    COMP_WORDS=(spinetail rel) COMP_CWORD=1; _spinetail spinetail rel spinetail; echo "${COMPREPLY[@]}"'
prints rustls zgrep '^======== rustls ' /usr/local/share/doc/spinetail/THIRD-PARTY.gz
