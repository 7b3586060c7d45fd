#!/usr/bin/env bash
# Builds target/dist/fundus-VERSION-TARGET.tar.gz, and runs the unpacked program outside the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --locked --release --bin fundus
program=target/release/fundus
name=$("$program" --version | tr ' ' -)-$(rustc --print host-tuple)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

folder=$scratch/packed/$name
mkdir -p "$folder/completions" target/dist
cp -R "$program" README.md CHANGELOG.md LICENSE-* docs samples slurm "$folder"
cp crates/fundus/builtin/card.md "$folder/MODEL_CARD.md"
"$program" completions bash >"$folder/completions/fundus.bash"
"$program" completions zsh >"$folder/completions/_fundus"
"$program" completions fish >"$folder/completions/fundus.fish"
tar -czf "target/dist/$name.tar.gz" -C "$scratch/packed" "$name"

tar -xzf "target/dist/$name.tar.gz" -C "$scratch"
(cd "$scratch/$name" && ./fundus predict samples/retina.jpg)
echo "target/dist/$name.tar.gz"
