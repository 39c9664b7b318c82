#pragma once

#include <memory>
#include <string_view>

namespace weft::nn {

/// The base of modules, optimizers and Batches. It lets a Checkpoint follow one through changes and moves, and makes it
/// an error to use one that has been moved from.
class Stateful {
 public:
  virtual ~Stateful();

 protected:
  Stateful();
  Stateful(const Stateful& other);
  Stateful(Stateful&& other) noexcept;
  Stateful& operator=(const Stateful& other);
  Stateful& operator=(Stateful&& other) noexcept;

  /// Throws if it has been moved from. `name` opens the error.
  void require_not_moved(std::string_view name) const;

 private:
  friend class Checkpoint;

  std::shared_ptr<const Stateful*> address_;  // Null once it has been moved from.
};

}  // namespace weft::nn
