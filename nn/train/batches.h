#pragma once

#include <iterator>

#include "weft/nn/module.h"

namespace weft::nn {

/// How Batches cuts its tensors.
struct BatchOptions {
  int64_t size = 32;       ///< The rows of a batch.
  bool shuffle = true;     ///< Take the rows in a new order in each epoch.
  bool drop_last = false;  ///< Leave out a last batch that is short.
  uint64_t seed = 0;       ///< With the number of the epoch, it decides the order.
};

/// Cuts tensors with equally many rows into batches. A loop over it runs to the end of the present epoch:
///
///     while (batches.epoch() < 10) {
///       for (const std::vector<Tensor>& batch : batches) step(batch);
///     }
class Batches : public Stateful {
 public:
  /// It shares the elements of the tensors. Throws unless they have equally many rows, and enough for one batch.
  explicit Batches(std::vector<Tensor> data, const BatchOptions& options = {});

  /// The next rows of each tensor. After the last batch of an epoch comes the first of the next.
  std::vector<Tensor> next();

  /// The number of whole epochs handed out.
  int64_t epoch() const { return position().epoch; }
  /// The number of batches in an epoch.
  int64_t per_epoch() const;
  /// What a checkpoint holds of it: the seed and the position.
  NamedParameters state() const;

  /// For a range-based `for`.
  class Iterator {
   public:
    const std::vector<Tensor>& operator*() const { return batch_; }
    Iterator& operator++();
    bool operator==(std::default_sentinel_t /*end*/) const { return batch_.empty(); }

   private:
    friend class Batches;
    explicit Iterator(Batches& batches) : batches_(&batches), batch_(batches.next()) {}

    Batches* batches_;
    std::vector<Tensor> batch_;
  };
  /// The rest of the present epoch.
  Iterator begin() { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }

 private:
  struct Position {
    int64_t seed, epoch, row;
  };

  Position position() const;
  std::span<const int64_t> order(const Position& position);
  int64_t rows() const { return data_[0].sizes()[0]; }

  std::vector<Tensor> data_;
  BatchOptions options_;
  Parameter position_;
  std::vector<int64_t> order_;
  std::optional<uint64_t> order_seed_;
};

}  // namespace weft::nn
