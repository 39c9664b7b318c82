#!/usr/bin/env bash
# test.sh BIN runs the devices' tests and all conformance cases on an NVIDIA GPU, and then under compute-sanitizer.
set -euo pipefail
bin=$1
root=$(dirname "$0")/../..
if ! "$bin/weft" eval --backend cuda </dev/null; then
  echo "Nothing was tested: Weft finds no NVIDIA GPU that it can use here." >&2
  exit 1
fi
export WEFT_KERNEL_CACHE='' WEFT_TEST_DEVICE=cuda

# Only the devices' tests are large enough to reach cuBLAS, cuDNN and recorded graphs.
test_under() {
  "$@" "$bin/weft-tests" '--source-file=*tests/devices/*'
  "$root/tests/conformance/on_device.sh" "${*@Q} '$bin/weft' eval --backend cuda"
}

test_under env
if sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer); then
  # Some tests provoke errors of the API on purpose.
  test_under "$sanitizer" --error-exitcode 1 --report-api-errors no --log-file "$bin/compute-sanitizer.%p.log"
else
  echo "skipped the run under compute-sanitizer, which is not installed" >&2
fi
