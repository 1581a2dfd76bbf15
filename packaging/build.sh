#!/usr/bin/env bash
# Builds a tarball and a Debian package for this machine's architecture. docs/install.md says what is in them.
set -euo pipefail
umask 022

readonly usage='usage: packaging/build.sh [--binary FILE] [--out DIR] [--tarball-only]
  --binary FILE   packages this program, in place of building the release
  --out DIR       where the results go [default: target/dist]
  --tarball-only  for a machine without dpkg-dev
MAINTAINER="Name <address>" sets the maintainer of the Debian package.'

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

source=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
target=${CARGO_TARGET_DIR:-$source/target}
binary='' out=$target/dist wants_deb=true
while (($# > 0)); do
    case $1 in
    --binary) binary=${2:?$usage} && shift ;;
    --out) out=${2:?$usage} && shift ;;
    --tarball-only) wants_deb=false ;;
    --help) echo "$usage" && exit ;;
    *) fail "there is no option $1"$'\n'"$usage" ;;
    esac
    shift
done
if $wants_deb && ! command -v dpkg-shlibdeps >/dev/null; then
    fail 'the Debian package needs dpkg-dev: install that, or give --tarball-only'
fi
if [[ -z $binary ]]; then
    cargo build --manifest-path "$source/Cargo.toml" --target-dir "$target" --locked --release --package spinetail
    binary=$target/release/spinetail
fi
binary=$(realpath "$binary")
read -r program version < <("$binary" --version) || true
[[ ${program:-} == spinetail ]] || fail "$binary is not a spinetail program that runs on this machine"

# With the same program, the same commit gives the same bytes.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git -C "$source" log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH
mkdir -p "$out"
out=$(realpath "$out")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The notices that the libraries in the program ask to be passed on. OpenSSL comes in through a build script.
third_party_licences() {
    local name release licence file
    cargo tree --manifest-path "$source/Cargo.toml" --locked --package spinetail --edges normal,build,no-proc-macro \
        --prefix none --format '{p} {l}' | sed 's/ (\*)$//' | grep -v '^spinetail' | sort -u |
        while read -r name release licence; do
            printf '\n======== %s %s: %s\n' "$name" "$release" "$licence"
            find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$name-${release#v}" -maxdepth 3 -type f \
                \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) | sort |
                while read -r file; do printf '\n-------- %s\n' "${file##*/}" && cat "$file"; done
        done
}

# What both forms have, laid out for a prefix such as /usr.
stage() {
    local prefix=$1 doc=$1/share/doc/spinetail
    install -D --strip --mode 755 "$binary" "$prefix/bin/spinetail"
    install -D --mode 644 "$source/packaging/spinetail.service" "$prefix/lib/systemd/system/spinetail.service"
    "$binary" man "$prefix/share/man/man1"
    gzip -9n "$prefix"/share/man/man1/*
    "$binary" completions bash | install -D --mode 644 /dev/stdin "$prefix/share/bash-completion/completions/spinetail"
    "$binary" completions zsh | install -D --mode 644 /dev/stdin "$prefix/share/zsh/site-functions/_spinetail"
    "$binary" completions fish |
        install -D --mode 644 /dev/stdin "$prefix/share/fish/vendor_completions.d/spinetail.fish"
    install -D --mode 644 --target-directory "$doc" "$source"/docs/*.* "$source/packaging/routerconfig.xml"
    third_party_licences | gzip -9n >"$doc/THIRD-PARTY.gz"
}

tarball() {
    local name
    name=spinetail-$version-$(uname -m)-linux
    cp -a "$work/prefix" "$work/$name"
    sed -i 's|=/usr/bin/|=/usr/local/bin/|' "$work/$name/lib/systemd/system/spinetail.service"
    install --mode 644 "$source"/{LICENSE-APACHE,LICENSE-MIT,CHANGELOG.md} "$work/$name/share/doc/spinetail"
    tar --create --directory "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" \
        "$name" | gzip -n >"$out/$name.tar.gz"
    echo "$out/$name.tar.gz"
}

debian_package() {
    local root=$work/debian/spinetail files=$source/packaging/debian maintainer=${MAINTAINER:-'Local build <root@localhost>'}
    local doc=$root/usr/share/doc/spinetail release=${version/-/\~} architecture libraries
    architecture=$(dpkg --print-architecture)
    mkdir -p "$root/DEBIAN"
    mv "$work/prefix" "$root/usr"
    mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
    install -D --mode 644 "$source/packaging/routerconfig.xml" "$root/etc/spinetail/routerconfig.xml"
    install -D --mode 644 "$files/lintian-overrides" "$root/usr/share/lintian/overrides/spinetail"
    cat "$files/copyright" "$source/LICENSE-MIT" >"$doc/copyright"
    gzip -9n <"$source/CHANGELOG.md" >"$doc/NEWS.gz"
    printf 'spinetail (%s) unstable; urgency=medium\n\n  * See NEWS.gz.\n\n -- %s  %s\n' \
        "$release" "$maintainer" "$(date --utc --rfc-email --date "@$SOURCE_DATE_EPOCH")" | gzip -9n >"$doc/changelog.gz"

    # dpkg-shlibdeps wants to be in a source package.
    touch "$work/debian/control"
    libraries=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/spinetail")
    sed -e "s|\${version}|$release|" -e "s|\${architecture}|$architecture|" -e "s|\${libraries}|${libraries#*=}|" \
        -e "s|\${size}|$(du --summarize --apparent-size --block-size=1K "$root" | cut -f1)|" "$files/control" |
        maintainer=$maintainer awk '/^Maintainer:/ { $0 = "Maintainer: " ENVIRON["maintainer"] } 1' >"$root/DEBIAN/control"
    echo /etc/spinetail/routerconfig.xml >"$root/DEBIAN/conffiles"
    install --mode 755 "$files"/{postinst,prerm,postrm} "$root/DEBIAN"
    (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    dpkg-deb --root-owner-group --build "$root" "$out/spinetail_${release}_$architecture.deb" >/dev/null
    echo "$out/spinetail_${release}_$architecture.deb"
}

stage "$work/prefix"
tarball
if $wants_deb; then debian_package; fi
