#include "weft/io/c/functions.h"

#include <algorithm>
#include <set>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/loops/c_text.h"
#include "weft/backends/loops/fusion.h"
#include "weft/backends/loops/step_nests.h"
#include "weft/backends/movement.h"
#include "weft/core/plan/subgraph_op.h"
#include "weft/core/runtime/interpreter.h"
#include "weft/core/tensor/storage.h"
#include "weft/io/c/steps.h"
#include "weft/ops/builtin.h"

namespace weft::detail::c {
namespace {

void require_plain_dtypes(const Schedule& schedule) {
  for (const Step& step : schedule.steps) {
    for (const auto* slots : {&step.inputs, &step.outputs}) {
      for (const SlotId slot : *slots) {
        const DType dtype = slot != none ? schedule.slots[slot].array.dtype : f32;
        if (is_half(dtype) || is_complex(dtype))
          fail_at(step.origin, message("it cannot be exported to C in {}", dtype));
      }
    }
  }
}

/// Runs the steps that make constants, and leaves the constants.
void fold_constants(Schedule& schedule) {
  for (Step& step : schedule.steps) {
    if (step.when != Step::When::at_planning) continue;
    KernelSetup setup = schedule.setup_of(step, 1);
    const Launch launch = blaming(step, [&] { return step.entry->kernel->prepare(setup); });
    std::vector<void*> arguments;
    for (size_t k = 0; k < step.inputs.size() + step.outputs.size(); ++k) {
      const bool is_output = k >= step.inputs.size();
      if (!is_output && !step.reads(k)) {
        arguments.push_back(nullptr);
        continue;
      }
      const Slot& slot = schedule.slots[is_output ? step.outputs[k - step.inputs.size()] : step.inputs[k]];
      arguments.push_back(const_cast<std::byte*>(schedule.buffers[slot.buffer].constant->bytes().data()) +
                          slot.offset * size_of(slot.array.dtype));
    }
    const std::shared_ptr<std::byte> scratch = allocate_host(setup.scratch_bytes);
    blaming(step, [&] { launch({arguments.data(), arguments.data() + step.inputs.size(), scratch.get()}); });
    step.when = Step::When::never;
  }
}

/// A loop or a branch has no kernel to compute a constant with, so it, and what follows from it, wait for the run.
void unfold_subgraphs(Schedule& schedule) {
  for (Step& step : schedule.steps) {
    bool waits = step.subgraphs != nullptr;
    for (size_t i = 0; i < step.inputs.size(); ++i)
      waits = waits || (step.reads(i) && !schedule.slots[step.inputs[i]].constant);
    if (!waits) continue;
    step.when = Step::When::each_run;
    for (const SlotId output : step.outputs) schedule.slots[output].constant = false;
  }
}

}  // namespace

KernelTable exportable_kernels() {
  KernelTable table;
  cpu::register_backend(table);
  for (auto& [name, entries] : table.kernels) {
    const bool is_listed = step_writers().contains(name) || name == "matmul" || name == "linear" ||
                           std::ranges::count(movement_kernels(), name, &MovementKernel::name) > 0;
    const std::optional<ScalarOp> scalar =
        builtin_ops().all().contains(name) ? scalar_op_of(builtin_ops()[name]) : std::nullopt;
    std::erase_if(entries, [&](const KernelEntry& entry) {
      const bool lacks_text =
          scalar && scalar != ScalarOp::cast && row_of(*scalar).c.floats.empty() && is_float(entry.key.dtype);
      return !is_listed && (entry.kernel->traits.nest == nullptr || lacks_text);
    });
  }
  return table;
}

class Functions::Writer {
 public:
  Writer(Functions& functions, Schedule schedule, const std::vector<std::string>& inputs,
         const std::vector<std::string>& outputs)
      : functions_(functions),
        workspace_(functions.workspace_),
        schedule_(std::move(schedule)),
        inputs_(inputs),
        outputs_(outputs) {}

  std::string run() {
    require_plain_dtypes(schedule_);
    unfold_subgraphs(schedule_);
    assign_layouts(schedule_, {});
    fold_constants(schedule_);
    fuse_nests(schedule_, cpu::name);
    place_results(schedule_, {});
    const Workspace::Counts outside = workspace_.used;
    place_buffers();
    out_.line("{{");
    for (const Step& step : schedule_.steps) {
      if (step.when != Step::When::each_run) continue;
      const Workspace::Counts before = workspace_.used;
      write(step);
      workspace_.used = before;
    }
    out_.line("return 0;\n}}");
    workspace_.used = outside;
    return out_.text();
  }

 private:
  /// Each dtype has an arena of its own.
  void place_buffers() {
    std::map<DType, std::set<BufferId>> by_dtype;
    for (const Slot& slot : schedule_.slots) {
      if (slot.buffer != none && schedule_.buffers[slot.buffer].kind == Buffer::Kind::arena)
        by_dtype[slot.array.dtype].insert(slot.buffer);
    }
    const auto mark = [&](const std::set<BufferId>& buffers, Buffer::Kind kind) {
      for (const BufferId id : buffers) schedule_.buffers[id].kind = kind;
    };
    for (const auto& [dtype, buffers] : by_dtype) mark(buffers, Buffer::Kind::inner);
    for (const auto& [dtype, buffers] : by_dtype) {
      mark(buffers, Buffer::Kind::arena);
      arenas_[dtype] = workspace_.reserve(dtype, plan_memory(schedule_, {}).bytes / size_of(dtype));
      mark(buffers, Buffer::Kind::inner);
    }
  }

  std::string pointer(SlotId id) {
    if (id == none) return "0";
    const Slot& slot = schedule_.slots[id];
    const Buffer& buffer = schedule_.buffers[slot.buffer];
    const DType dtype = slot.array.dtype;
    if (slot.array.count() == 0) return "0";
    if (buffer.kind == Buffer::Kind::inner)
      return Workspace::pointer(dtype, arenas_.at(dtype) + buffer.position / size_of(dtype) + slot.offset);
    const std::string start = buffer.kind == Buffer::Kind::input    ? inputs_[buffer.position]
                              : buffer.kind == Buffer::Kind::output ? outputs_[buffer.position]
                              : buffer.kind == Buffer::Kind::parameter
                                  ? "state->" + functions_.name_of_(buffer.parameter)
                                  : constant(slot.buffer, dtype);
    return Workspace::shifted(start, slot.offset);
  }

  const std::string& constant(BufferId id, DType dtype) {
    const auto [found, is_new] = constants_.try_emplace(id, message("constant{}", functions_.constants_));
    if (!is_new) return found->second;
    ++functions_.constants_;
    functions_.definitions_ += message("static const {} {}[] = {};\n\n", type_name(dtype), found->second,
                                       list_text(dtype, schedule_.buffers[id].constant->bytes()));
    return found->second;
  }

  void write(const Step& step) {
    std::vector<std::string> labels;
    for (const Origin& origin : step.members.empty() ? std::vector{step.origin} : step.members) {
      // The name of an op of the user's is the user's text.
      const std::string label = builtin_ops().all().contains(origin.op->name) ? op_label(origin) : step.entry->key.name;
      if (std::ranges::count(labels, label) == 0) labels.push_back(label);
    }
    out_.line("{{ /* {} */", join(labels));
    step.subgraphs ? write_control_flow(step) : write_kernel(step);
    out_.close();
  }

  void write_kernel(const Step& step) {
    const KernelSetup setup = schedule_.setup_of(step, 1);
    Source body;
    const StepText text{body, workspace_, setup};
    const auto writer = step_writers().find(step.entry->key.name);
    if (writer != step_writers().end()) writer->second(text);
    for (const Nest& nest : nests_of(*step.entry, setup)) write_nest(text, nest);
    const auto declare = [&](char letter, const std::vector<SlotId>& slots) {
      for (size_t k = 0; k < slots.size(); ++k) {
        const std::string name = letter + std::to_string(k);
        if (body.text().find(name + "[") == std::string::npos && body.text().find(name + " + ") == std::string::npos)
          continue;
        const Array& array = schedule_.slots[slots[k]].array;
        // No iteration reads an empty array, but a compiler may object to a null pointer there.
        out_.line("{}{}* {} = {};", letter == 'x' ? "const " : "", type_name(array.dtype), name,
                  array.count() > 0 ? pointer(slots[k])
                                    : Workspace::pointer(array.dtype, workspace_.reserve(array.dtype, 1)));
      }
    };
    declare('x', step.inputs);
    declare('y', step.outputs);
    out_.line("{}", body.text());
  }

  /// Defines a body as a function, and returns the statement that calls it.
  std::string call(const Step& step, size_t body, size_t first_input, const std::vector<std::string>& arguments,
                   const std::vector<std::string>& results) {
    const Schedule& schedule = step.subgraphs->bodies[body];
    std::vector<std::string> inputs, outputs, parameters{"Workspace* w"}, given{"w"};
    for (size_t i = 0; i < arguments.size(); ++i) {
      inputs.push_back(message("in{}", i));
      if (step.inputs[first_input + i] == none) continue;
      parameters.push_back(
          message("const {}* in{}", type_name(schedule_.slots[step.inputs[first_input + i]].array.dtype), i));
      given.push_back(arguments[i]);
    }
    for (size_t k = 0; k < results.size(); ++k) {
      outputs.push_back(message("out{}", k));
      parameters.push_back(message("{}* out{}", type_name(schedule.slots[schedule.results[k]].array.dtype), k));
      given.push_back(results[k]);
    }
    const std::string statements = functions_.statements(schedule, inputs, outputs),
                      name = message("body{}", functions_.bodies_++);
    functions_.definitions_ += message("static int {}({}) {}\n", name, join(parameters), statements);
    return message("const int status = {}({});\nif (status != 0) return status;", name, join(given));
  }

  void write_control_flow(const Step& step) {
    std::vector<bool> is_read;
    std::vector<std::string> arguments, results;
    for (const SlotId input : step.inputs) arguments.push_back(pointer(input));
    for (const SlotId output : step.outputs) {
      is_read.push_back(schedule_.slots[output].array.present);
      if (is_read.back()) results.push_back(pointer(output));
    }
    if (const std::optional<LoopForm> loop = step.op.get<SubgraphOp>().loop_form(is_read))
      return write_loop(step, *loop, arguments);
    const std::string predicate = arguments[0];
    arguments.erase(arguments.begin());
    out_.line("if (*({})) {{\n{}", predicate, call(step, 0, 1, arguments, results));
    out_.line("}} else {{\n{}\n}}", call(step, 1, 1, arguments, results));
  }

  void write_loop(const Step& step, const LoopForm& loop, std::vector<std::string> arguments) {
    const auto array = [&](SlotId slot) { return schedule_.slots[slot].array; };
    const auto row = [&](SlotId stack, const std::string& start) {
      return start == "0" ? start
                          : message("{} + {} * {}", start, loop.reverse ? "(steps - 1 - done)" : "done",
                                    array(stack).count() / loop.length);
    };
    std::vector<std::string> results;
    std::string carry;
    for (const int64_t k : loop.results) {
      if (k >= loop.carried) {
        results.push_back(row(step.outputs[k], pointer(step.outputs[k])));
        continue;
      }
      // A carried value takes two places in turn.
      const Array state = array(step.inputs[k]);
      out_.line("const {}* state{} = {};", type_name(state.dtype), k,
                std::exchange(arguments[k], message("state{}", k)));
      results.push_back(message("{} + done % 2 * {}",
                                Workspace::pointer(state.dtype, workspace_.reserve(state.dtype, 2 * state.count())),
                                state.count()));
      carry += message("state{} = {};\n", k, results.back());
    }
    for (int64_t i = loop.carried; i < loop.carried + loop.sliced; ++i)
      arguments[i] = row(step.inputs[i], arguments[i]);
    loop.steps < 0 ? out_.line("const i64 steps = {};", loop.length)
                   : out_.line("const i64 steps = *({0}) < {1} ? *({0}) : {1};", arguments[loop.steps], loop.length);
    const std::string goes_on = loop.condition >= 0 ? "*" + arguments[loop.condition] : "1";
    out_.line("for (i64 done = 0; {}done < steps; ++done) {{", loop.condition >= 0 ? goes_on + " && " : "");
    out_.line("{}\n{}}}", call(step, 0, 0, arguments, results), carry);
    if (loop.must_end) out_.line("if ({}) return {};", goes_on, int{numerical_failure});
    for (int64_t k = 0; k < loop.carried; ++k) {
      const Array last = array(step.outputs[k]);
      if (last.present && last.count() > 0)
        out_.line("for (long i = 0; i < {}; ++i) ({})[i] = state{}[i];", last.count(), pointer(step.outputs[k]), k);
    }
  }

  Functions& functions_;
  Workspace& workspace_;
  Schedule schedule_;
  const std::vector<std::string>&inputs_, &outputs_;
  Source out_;
  Workspace::Counts arenas_;  // Where each starts.
  std::map<BufferId, std::string> constants_;
};

std::string Functions::statements(Schedule schedule, const std::vector<std::string>& inputs,
                                  const std::vector<std::string>& outputs) {
  return Writer(*this, std::move(schedule), inputs, outputs).run();
}

}  // namespace weft::detail::c
