#include "weft/backends/cpu/kernels/along_axis.h"
#include "weft/backends/cpu/kernels/summation.h"
#include "weft/backends/device/kernels/kernels.h"
#include "weft/ops/index/gather_op.h"

namespace weft::detail::device {
namespace {

/// Where an indexing op's picked elements lie. Each lane of x is indexed on its own, at `picks` places.
struct Places {
  enum Position { picked, index, x };

  LoopNest lanes;  ///< Over all axes but the indexed one.
  int64_t size;    ///< Of the indexed axis.
  int64_t picks;
  Strides along;  ///< The strides of the three arrays along the indexed axis.
};

/// Of `gather`: all lanes share the index.
Places row_places(const KernelSetup& setup) {
  const cpu::AlongAxis x(setup.inputs[0], setup.op.get<Indexing>().axis);
  const int64_t picks = setup.inputs[1].count();
  return {{{x.outer, x.inner}, {{picks * x.inner, 1}, {0, 0}, {x.length * x.inner, 1}}},
          x.length,
          picks,
          {x.inner, 1, x.inner}};
}

/// Of `take_along_axis`: each element has an index of its own.
Places element_places(const KernelSetup& setup) {
  const Array &x = setup.inputs[0], &index = setup.inputs[1];
  const int64_t axis = normalize_axis(setup.op.get<Indexing>().axis, type_of(x));
  Sizes sizes = index.sizes;
  const int64_t picks = std::exchange(sizes[axis], 1);
  return {{sizes, {index.strides, index.strides, x.strides}},
          x.sizes[axis],
          picks,
          {index.strides[axis], index.strides[axis], x.strides[axis]}};
}

/// Sets `at` to the checked index at this offset, or ends the item.
void read_index(KernelSource& source, const KernelSetup& setup, const Places& places, const std::string& offset) {
  source.buffer("indices", Memory::input(setup, 1));
  source.numbers({{"size", places.size}, {"lowest", setup.op.get<Indexing>().wraps ? -places.size : 0}});
  source.number("x_step", places.along[Places::x]);
  source.line(R"(const i64 given = indices[{}];
  if (given < lowest || given >= size) {{
    {}
    return;
  }}
  const Index at = given < 0 ? given + size : given;)",
              offset, source.failure(message("the index {{}} is out of range for size {}", places.size), "given"));
}

/// A work item for each element.
template <Places (*places_of)(const KernelSetup&)>
Launch prepare_take(KernelSetup& setup) {
  const Places places = places_of(setup);
  LoopNest nest = places.lanes;
  nest.sizes.push_back(places.picks);
  for (const auto array : {Places::picked, Places::index}) nest.strides[array].push_back(places.along[array]);
  nest.strides[Places::x].push_back(0);

  KernelSource source(setup, setup.outputs[0].count());
  source.buffer("x", Memory::input(setup, 0).as_bits());
  source.buffer("y", Memory::output(setup).as_bits());
  const std::vector<std::string> offsets = source.offsets("item", collapsed(nest));
  read_index(source, setup, places, offsets[Places::index]);
  source.line("y[{}] = x[{} + at * x_step];", offsets[Places::picked], offsets[Places::x]);
  return source.finish();
}

/// A work item for each lane adds in the order of the indices, so that results repeat to the bit.
template <Places (*places_of)(const KernelSetup&)>
Launch prepare_add(KernelSetup& setup) {
  const Places places = places_of(setup);
  const Memory y = Memory::output(setup);
  Launch copy = strided_copy(setup, y, Memory::input(setup, 0), {{setup.outputs[0].count()}, {{1}, {1}}});
  if (setup.inputs[2].count() == 0) return copy;

  KernelSource source(setup, product(places.lanes.sizes));
  source.type("T", y.dtype);
  source.buffer("values", Memory::input(setup, 2));
  source.buffer("y", y);
  source.numbers({{"picks", places.picks},
                  {"index_step", places.along[Places::index]},
                  {"value_step", places.along[Places::picked]}});
  const std::vector<std::string> lane = source.offsets("item", collapsed(places.lanes));
  source.line("y += {};", lane[Places::x]);
  source.line("values += {};", lane[Places::picked]);
  std::vector<Launch> launches{std::move(copy)};
  const bool is_long = is_inexact(y.dtype) && places.picks > cpu::short_sum;
  if (is_long) {
    const Memory excesses = Memory::scratch(setup, y.dtype, setup.outputs[0].count());
    launches.push_back(fill_with_zeros(setup, excesses, setup.outputs[0].count()));
    source.buffer("excesses", excesses);
    source.line("excesses += {};", lane[Places::x]);
  }
  source.text("for (Index i = 0; i < picks; ++i) {");
  read_index(source, setup, places, lane[Places::index] + " + i * index_step");
  source.line("T total = y[at * x_step], excess = {};", is_long ? "excesses[at * x_step]" : literal(0, y.dtype));
  source.text(accumulation(y.dtype, "values[i * value_step]"));
  source.text("y[at * x_step] = total;");
  if (is_long) source.text("excesses[at * x_step] = excess;");
  source.text("}");
  launches.push_back(source.finish());
  return in_sequence(std::move(launches));
}

}  // namespace

void register_index_kernels(const Registrar& kernels) {
  kernels.add_mover("gather", Layout::row_major, {prepare_take<row_places>});
  kernels.add_mover("take_along_axis", Layout::row_major, {prepare_take<element_places>});
  kernels.add("index_add", Layout::row_major, computed_dtypes(all_kinds), {prepare_add<row_places>});
  kernels.add("add_along_axis", Layout::row_major, computed_dtypes(all_kinds), {prepare_add<element_places>});
}

}  // namespace weft::detail::device
