#!/usr/bin/env bash
# pack.sh BUILD writes BUILD/weft-gpu.tar.gz. Its script `run` needs only NVIDIA's libraries, glibc and Python 3.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
pack=$1/weft-gpu
rm -rf "$pack"
mkdir -p "$pack"/{bin,lib}
for program in weft weft-tests weft-bench; do strip -o "$pack/bin/$program" "$1/bin/$program"; done
ldd "$pack"/bin/* | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|pthread|rt|resolv)\.so/ { print $3 }' | sort -u |
  xargs cp -Lt "$pack/lib"
(cd "$root" && cp -r --parents tests/conformance tools/peers tools/gpu/test.sh "$pack")
cp "$root/tools/gpu/run_pack.sh" "$pack/run"
tar -czf "$pack.tar.gz" -C "$1" weft-gpu
echo "Unpack $pack.tar.gz on the GPU's machine, and start weft-gpu/run." >&2
