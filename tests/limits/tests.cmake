weft_program(peak-memory limits/programs/memory.cc)
