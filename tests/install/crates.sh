#!/usr/bin/env bash
# Packages every crate that is published, and checks its metadata and that its sources include only files that it holds.
# shellcheck source=tests/install/steps.sh
source "$(dirname "$0")/steps.sh"
cd "$repository"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

private=()
while read -r manifest; do
    private+=(--exclude "$(sed -n '0,/^name = /s/^name = "\(.*\)"/\1/p' "$manifest")")
done < <(grep -l '^publish = false' tests/*/Cargo.toml examples/*/Cargo.toml 2>/dev/null)
cargo package --quiet --locked --workspace "${private[@]}" --no-verify --allow-dirty --target-dir "$scratch"

for archive in "$scratch"/package/*.crate; do
    tar -xf "$archive" -C "$scratch"
    crate=$scratch/$(basename "$archive" .crate)
    for file in README.md LICENSE-APACHE LICENSE-MIT; do
        [[ -s $crate/$file ]] || fail "${crate##*/} lacks $file"
    done
    for key in description license readme keywords categories rust-version; do
        grep -q "^$key = " "$crate/Cargo.toml" || fail "${crate##*/} has no $key"
    done
    while IFS='"' read -r place included _; do
        [[ -e $(dirname "${place%%:*}")/$included ]] || fail "${place#"$scratch"/} \"$included\" is not packaged"
    done < <(grep -rEo --include='*.rs' '(include_(str|bytes)!\(|#\[path = )"[^"]+"' "$crate")
    echo "${crate##*/}: $(find "$crate" -type f | wc -l) files, $(stat --format=%s "$archive") bytes"
done
