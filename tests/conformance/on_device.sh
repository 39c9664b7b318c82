#!/usr/bin/env bash
# on_device.sh EVALUATOR: every case passes, and no float32 or signature case of the basic ops falls back.
set -euo pipefail
here=$(dirname "$0")
check=(python3 "$here/check.py" --run "$1")
native='^signature|/float32'
"${check[@]}" --only "$native" --native '.*' "$here"/cases/*.jsonl.gz
"${check[@]}" --only "^(?!.*($native))" "$here"/cases/*.jsonl.gz
"${check[@]}" "$here"/cases/*/*.jsonl.gz
