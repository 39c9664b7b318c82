#include "weft/ops/builtin.h"

namespace weft {
namespace {

using namespace detail;
using Kind = Subscript::Item::Kind;

int64_t count_of(const Subscript& subscript, Kind kind) {
  return std::ranges::count(subscript.items, kind, &Subscript::Item::kind);
}

/// The axes that its items name one by one.
int64_t named_axes(const Subscript& subscript) {
  return count_of(subscript, Kind::position) + count_of(subscript, Kind::range) + count_of(subscript, Kind::indices);
}

Value indices_for(const Value& x, const Subscript::Item& item) {
  return item.indices ? operand_values({x, *item.indices})[1] : size_value(x.graph(), *item.start);
}

/// The indices broadcast, and their axes take the place of those that they index. Unless `stays`, they go first.
Value picked(const Value& x, const Axes& axes, const Values& indices, bool stays) {
  if (axes.size() == 1) return gather(x, indices[0], axes[0]);
  const int64_t first = stays ? axes[0] : 0;
  Value together = x, places = zeros(x.graph(), {}, i64);
  for (int64_t k = 0; k < std::ssize(axes); ++k) {
    together = moved_axis(together, axes[k], first + k);
    // Looking an index up wraps a negative one, and makes one that is out of range an error.
    places = places * x.dim(axes[k]) + gather(arange(x.graph(), x.dim(axes[k])), indices[k]);
  }
  return gather(flatten(together, first, first + std::ssize(axes) - 1), places, first);
}

}  // namespace

Subscript::Subscript(const Dim& position, Location where) : items{{Kind::position, position}}, where(where) {}
Subscript::Subscript(const Value& indices, Location where)
    : items{{.kind = Kind::indices, .indices = indices}}, where(where) {}
Subscript::Subscript(const Tensor& indices, Location where)
    : items{{.kind = Kind::indices, .indices = indices}}, where(where) {}
Subscript::Subscript(Kind kind, Location where) : items{{kind}}, where(where) {}
Subscript::~Subscript() = default;

Subscript::Subscript(std::initializer_list<Subscript> list, Location where) : where(where) {
  for (const Subscript& part : list) items.insert(items.end(), part.items.begin(), part.items.end());
}

Subscript range(const std::optional<Dim>& start, const std::optional<Dim>& end, int64_t step, Location where) {
  Subscript subscript(Kind::range, where);
  subscript.items[0] = {Kind::range, start, end, step};
  return subscript;
}

const Value Value::operator[](const Subscript& subscript) const {
  const int64_t unnamed = rank() - named_axes(subscript);
  const auto refuse_unless = [&](bool holds, const std::string& problem) {
    require(holds, "subscript of {}: {}{}", type(), problem, at_line(subscript.where));
  };
  refuse_unless(unnamed >= 0 && count_of(subscript, Kind::ellipsis) <= 1, "it has too many positions, or two ellipses");
  const CallerScope caller(graph(), subscript.where);
  Value y = *this;
  Axes indexed;
  Values indices;
  int64_t axis = 0, runs = 0;  // Of neighbouring indices. Beside those, a position counts as one.
  bool was_index = false;
  for (const Subscript::Item& item : subscript.items) {
    const bool is_index = item.indices || (item.kind == Kind::position && count_of(subscript, Kind::indices) > 0);
    runs += is_index && !was_index ? 1 : 0;
    was_index = is_index;
    if (is_index) {
      indexed.push_back(axis++);
      refuse_unless(indices.emplace_back(indices_for(y, item)).dtype() != boolean,
                    "a mask would make its shape depend on data; use `where`");
    } else if (item.kind == Kind::position) {
      refuse_unless(y.dim(axis).may_reach(max(*item.start + 1, -*item.start)),
                    message("the position {} is out of range", *item.start));
      y = select(y, axis, *item.start);
    } else if (item.kind == Kind::ellipsis) {
      axis += unnamed;
    } else {
      y = item.kind == Kind::new_axis ? unsqueeze(y, axis) : slice(y, item.start, item.end, {axis, item.step});
      ++axis;
    }
  }
  return indexed.empty() ? y : picked(y, indexed, indices, runs == 1);
}

Value updated(const Located& x, const Subscript& subscript, const Operand& value) {
  const CallerScope caller(x);
  if (subscript.items.size() == 1 && subscript.items[0].indices) {
    const Value mask = indices_for(x, subscript.items[0]);
    const Shape aligned = joined(mask.shape(), Shape(std::max<int64_t>(x.rank() - mask.rank(), 0), 1));
    if (mask.dtype() == boolean) return reshaped(where(reshaped(mask, aligned), value, x), x.shape());
  }
  // The axes that it does not reach move as whole rows.
  const int64_t reached =
      count_of(subscript, Kind::ellipsis) > 0 ? x.rank() : std::min(named_axes(subscript), x.rank());
  const Shape front = sub_shape(x.shape(), 0, reached), row = sub_shape(x.shape(), reached, x.rank());
  const Value places = reshaped(arange(x.graph(), product(front)), front)[subscript];
  const Value rows = broadcast_to(operand_values({x, value})[1], joined(places.shape(), row));
  return reshaped(index_copy(reshaped(x, joined({product(front)}, row)), places, rows), x.shape());
}

}  // namespace weft
