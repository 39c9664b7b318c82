#!/usr/bin/env bash
# Runs the tests and the benchmark on an NVIDIA GPU. `run test` and `run bench` do one of them.
set -euo pipefail
pack=$(cd "$(dirname "$0")" && pwd)
# pip keeps NVIDIA's libraries in folders of their own.
wheels=$(python3 -c 'import glob, sys; print(*(f for p in sys.path for f in glob.glob(p + "/nvidia/*/lib")), sep=":")')
libraries=$pack/lib${wheels:+:$wheels}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

[[ ${1:-} == bench ]] || LD_LIBRARY_PATH=$libraries "$pack/tools/gpu/test.sh" "$pack/bin"
[[ ${1:-} != test ]] || exit 0
if python3 -c 'import torch' 2>/dev/null; then
  cd "$pack/tools/peers"
  python3 compare.py --weft "env 'LD_LIBRARY_PATH=$libraries' '$pack/bin/weft-bench' --backend cuda" \
    --peer "env TORCH_DEVICE=cuda python3 run_torch.py --mode torch"
else
  echo "PyTorch is not installed, so Weft is timed alone" >&2
  LD_LIBRARY_PATH=$libraries "$pack/bin/weft-bench" --backend cuda
fi
