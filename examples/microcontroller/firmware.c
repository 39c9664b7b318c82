/* Trains on a Cortex-M4, and prints each loss in millionths through the debugger. There is no operating system or heap. */
#include <stdint.h>

#include "step.h"

enum { steps = 300, write_text = 0x04, stop = 0x18, has_finished = 0x20026, has_failed = 0x20023 };

extern uint32_t data_image[], data_start[], data_end[], zeros_end[], stack_end[];

static step_state state;
static step_workspace workspace;

/* Arm's semihosting. */
static void ask_debugger(uint32_t request, uintptr_t argument) {
  register uint32_t r0 __asm__("r0") = request;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

static void print_line(uint32_t number) {
  char text[12] = {[10] = '\n'}, *first = text + 10;
  do *--first = (char)('0' + number % 10);
  while ((number /= 10) != 0);
  ask_debugger(write_text, (uintptr_t)first);
}

static void give_up(void) { ask_debugger(stop, has_failed); }

static __attribute__((noinline)) void train(void) {
  state = step_initial_state;
  for (int done = 0; done < steps; ++done) {
    float loss;
    if (step_run(&state, &workspace, &loss) != STEP_OK) give_up();
    print_line((uint32_t)(1e6f * loss + 0.5f));
  }
}

static void reset(void) {
  *(volatile uint32_t*)0xE000ED88 |= 0xFu << 20; /* Switches the floating-point unit on. */
  __asm__ volatile("dsb; isb");
  for (uint32_t *to = data_start, *from = data_image; to < zeros_end; ++to) *to = to < data_end ? *from++ : 0;
  train();
  ask_debugger(stop, has_finished);
}

__attribute__((section(".vectors"), used)) static const struct {
  uint32_t* stack;
  void (*handlers[3])(void);
} vectors = {stack_end, {reset, give_up, give_up}};
