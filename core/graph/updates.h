#pragma once

#include <map>
#include <vector>

#include "weft/core/graph/parameter.h"
#include "weft/core/graph/value.h"

namespace weft {

/// Writes to parameters, which a Program makes at the end of each run. Everything in the run reads the old values.
class Updates {
 public:
  /// One write.
  struct Write {
    Parameter target;
    Value value;
    Location where;
  };

  /// No writes.
  Updates() = default;

  const std::vector<Write>& writes() const { return writes_; }
  /// The value that `target` will hold after the run, to build further updates on. It must be among the writes.
  Value next(const Parameter& target) const;

  /// Adds more writes. Two writes to one parameter are an error.
  Updates& operator+=(const Updates& more);
  friend Updates operator+(Updates a, const Updates& b) {
    a += b;
    return a;
  }

 private:
  friend Updates assign(const Parameter& target, const Located& value);

  std::vector<Write> writes_;
  std::map<const void*, size_t> places_;  // Of each parameter among the writes.
};

/// The update that stores `value` in `target`. Throws if their types differ.
[[nodiscard]] Updates assign(const Parameter& target, const Located& value);

}  // namespace weft
