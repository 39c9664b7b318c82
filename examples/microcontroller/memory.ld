/* The flash and the 64 KB of RAM of a small Cortex-M4. Linking fails if the data and the stack do not fit. */
MEMORY {
  flash (rx) : ORIGIN = 0, LENGTH = 256K
  ram (rw) : ORIGIN = 0x20000000, LENGTH = 64K
}

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
  .ARM.exidx : { *(.ARM.exidx*) } > flash
  /* The stack comes first, so that it faults if it overflows. */
  .stack (NOLOAD) : { . += 4K; stack_end = .; } > ram
  .data : ALIGN(8) { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > ram AT > flash
  data_image = LOADADDR(.data);
  .bss (NOLOAD) : { *(.bss*) *(COMMON) . = ALIGN(4); zeros_end = .; } > ram
}
