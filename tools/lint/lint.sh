#!/usr/bin/env bash
# usage: lint.sh BUILD_DIR PYTHON_TOOLS_DIR [FILES]. Files, if given, limit only clang-tidy, which is slow.
set -euo pipefail
build=$1 python_tools=$2
shift 2
cd "$(dirname "$0")/../.."

files() { git ls-files --cached --others --exclude-standard "$@"; }

python3 tools/lint/floors.py
files '*.h' '*.cc' | xargs clang-format --dry-run --Werror
"$python_tools/ruff" check --quiet .
"$python_tools/ruff" format --quiet --check .
# Scripts import their neighbours, so each folder is a program of its own.
for folder in $(files 'tools/*.py' | xargs -n1 dirname | sort -u); do
  "$python_tools/mypy" --no-error-summary --config-file .mypy.ini "$folder"
done

# The build's flags and <omp.h> are GCC's, libstdc++ 12 calls functions that it has deprecated itself, and doctest's
# macros use __COUNTER__.
flags=(-fno-caret-diagnostics -Wno-unknown-warning-option -Wno-deprecated-declarations -Wno-c2y-extensions
  "-idirafter$(g++ -print-file-name=include)")
# From version 22 on, clang-tidy skips system headers, which more than halves its time.
# What this machine does not build, such as a backend whose library is absent, has no flags to be parsed with.
for file in ${*:-$(files '*.cc')}; do
  if grep -qF "$PWD/$file\"" "$build/compile_commands.json"; then echo "$file"; else echo "skipped $file" >&2; fi
done | xargs -r -n1 -P "$(nproc)" clang-tidy-22 -p "$build" --quiet "${flags[@]/#/--extra-arg=}"
echo "lint passed"
