#pragma once

// Makes one nest of two that pass values through memory. The sources of their accesses are buffers.

#include <optional>
#include <utility>

#include "weft/backends/loops/nest.h"

namespace weft::detail {

/// Both nests in the loops of the second, split where need be, so that `of_first` reaches the element that `of_second`
/// does in each iteration. The first then runs only those of its iterations, and as often as they are asked for.
std::optional<std::pair<Nest, Nest>> in_same_loops(const Nest& first, const ArrayAccess& of_first, const Nest& second,
                                                   const ArrayAccess& of_second);

/// Whether terms use the read for nothing but to load each iteration's one element.
bool is_only_loaded(const Nest& nest, int32_t read);

/// Whether `second`, which has the same loops, takes from `first` only what that stores in the same iteration.
bool can_follow(const Nest& first, const Nest& second);

/// Whether all their accumulations reduce the same loops.
bool reduces_alike(const Nest& first, const Nest& second);

/// The nest as several, to run in turn, each of which reduces alike.
std::vector<Nest> apart_by_reduction(Nest nest);

/// Adds the body of a nest that has the same loops. A load of what is stored already becomes that value.
void append_body(Nest& first, const Nest& second);

/// The loop that takes the shortest steps through the access, or -1.
int64_t fastest_loop(const ArrayAccess& access);

/// The same, of the last access that moves with every loop.
int64_t fastest_loop(const Nest& nest);

}  // namespace weft::detail
