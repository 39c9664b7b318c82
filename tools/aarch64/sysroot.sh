#!/usr/bin/env bash
# sysroot.sh FOLDER PACKAGES... unpacks Debian's arm64 packages, and those that they need, without changing the machine.
set -euo pipefail
folder=$1
shift
[[ $(cat "$folder/unpacked" 2>/dev/null) != "$*" ]] || exit 0
mkdir -p "$folder"/apt/{lists,archives}/partial
touch "$folder/apt/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
  -o "Dir::State::lists=$folder/apt/lists" -o "Dir::State::status=$folder/apt/status" -o "Dir::Cache=$folder/apt")
"${apt[@]}" update
"${apt[@]}" install -y --download-only --no-install-recommends "$@"
for package in "$folder"/apt/archives/*.deb; do dpkg-deb -x "$package" "$folder"; done
# Absolute links would lead to the host's files.
find "$folder" -type l -lname '/*' | while read -r link; do ln -sfnr "$folder$(readlink "$link")" "$link"; done
echo "$*" >"$folder/unpacked"
