#!/usr/bin/env bash
# usage: emulate.sh EXPORTER FOLDER. Builds the firmware in the folder, runs it, and compares its losses with the host's.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$2"
cd "$2"

"$1" --output step.c >host.txt
arm-none-eabi-gcc -std=c99 -pedantic -Wall -Werror -O2 -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -I. \
  -nostartfiles --specs=nano.specs -T "$here/memory.ld" -Wl,--print-memory-usage "$here/firmware.c" step.c -lm -o firmware.elf
timeout 300 qemu-system-arm -machine mps2-an386 -display none -monitor none -serial none -kernel firmware.elf \
  -chardev file,id=losses,path=device.txt -semihosting-config enable=on,chardev=losses
paste host.txt device.txt | awk '
  NR == 1 || NR % 50 == 0 { printf "step %d: the loss is %.6f on the host, and %.6f on the device\n", NR, $1 / 1e6, $2 / 1e6 }
  NF != 2 || ($1 - $2) ^ 2 > (2 + 0.01 * $1) ^ 2 { differs = 1 }
  END { print differs ? "the losses differ" : "every loss agrees to 1%"; exit differs }'
