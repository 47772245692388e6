#!/usr/bin/env bash
# Builds the wheel into target/wheels, installs it in a new environment outside the checkout, and profiles an example
# there with an empty cache and downloads forbidden. Its arguments go to `maturin build`.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python3 -m venv "$scratch/builder"
"$scratch/builder/bin/pip" install --quiet 'maturin>=1.9,<2'
"$scratch/builder/bin/maturin" build --release --strip --out "$scratch/wheels" "$@"
mkdir -p target/wheels
cp "$scratch"/wheels/*.whl target/wheels
cp examples/transpose.cu "$scratch"

cd "$scratch"
python3 -m venv user
user/bin/pip install --quiet wheels/*.whl
bare() { env -i HOME="$scratch/home" PATH=/usr/bin:/bin WARPSIGHT_NO_DOWNLOAD=1 user/bin/warpsight "$@"; }
bare doctor | grep 'installed with warpsight'
bare run transpose.cu --json run.json --html run.html 2>report.txt | grep '^0 wrong elements'
grep 'warning\[bank-conflict\]' report.txt
test -s run.html
env -i HOME="$scratch/home" PATH=/usr/bin:/bin WARPSIGHT_NO_DOWNLOAD=1 user/bin/python -c '
import pathlib, warpsight
assert pathlib.Path(warpsight.__file__).with_name("py.typed").exists()
assert warpsight.run("transpose.cu").kernel("tiled").nanoseconds > 0'
