#include "weft/nn/train/batches.h"

#include <algorithm>
#include <numeric>

#include "weft/ops/create/random_bits.h"

namespace weft::nn {
namespace {

Tensor rows_of(const Tensor& table, std::span<const int64_t> rows) {
  Sizes sizes = table.sizes();
  const size_t row_bytes = table.bytes().size() / sizes[0];
  sizes[0] = std::ssize(rows);
  Tensor batch = Tensor::uninitialized(table.dtype(), sizes);
  std::byte* next = batch.bytes().data();
  for (const int64_t row : rows) next = std::copy_n(table.bytes().data() + row * row_bytes, row_bytes, next);
  return batch;
}

}  // namespace

Batches::Batches(std::vector<Tensor> data, const BatchOptions& options)
    : data_(std::move(data)),
      options_(options),
      position_(Tensor::from<int64_t>({static_cast<int64_t>(options.seed), 0, 0}), "position") {
  require(!data_.empty(), "Batches: there are no tensors");
  require(options.size > 0, "Batches: the size must be positive, not {}", options.size);
  for (const Tensor& tensor : data_) {
    require(!tensor.sizes().empty() && tensor.sizes()[0] > 0, "Batches: {} has no rows", tensor.type());
    require(tensor.sizes()[0] == rows(), "Batches: {} and {} differ in their rows", data_[0].type(), tensor.type());
  }
  require(per_epoch() > 0, "Batches: {} rows do not fill one batch of {}", rows(), options.size);
}

NamedParameters Batches::state() const {
  require_not_moved("Batches");
  return {{"position", position_}};
}

int64_t Batches::per_epoch() const {
  require_not_moved("Batches");
  return options_.drop_last ? rows() / options_.size : (rows() - 1) / options_.size + 1;
}

Batches::Position Batches::position() const {
  require_not_moved("Batches");
  const std::vector<int64_t> numbers = position_.value().to_vector<int64_t>();
  const Position position{numbers[0], numbers[1], numbers[2]};
  require(position.epoch >= 0 && position.epoch < max_elements && position.row >= 0 && position.row < rows(),
          "Batches: the restored position, row {} of epoch {}, is not within these {} rows", position.row,
          position.epoch, rows());
  return position;
}

std::span<const int64_t> Batches::order(const Position& position) {
  // No Rng draws from this stream, so the same seed may serve one too.
  const uint64_t seed = options_.shuffle ? detail::stream_seed(position.seed, position.epoch, -1) : 0;
  if (order_seed_ != seed) {
    order_seed_ = seed;
    order_.resize(rows());
    options_.shuffle ? detail::fill_permutation(seed, order_) : std::iota(order_.begin(), order_.end(), 0);
  }
  return order_;
}

std::vector<Tensor> Batches::next() {
  const Position now = position();
  const int64_t count = std::min(options_.size, rows() - now.row), end = now.row + count;
  std::vector<Tensor> batch;
  batch.reserve(data_.size());
  for (const Tensor& tensor : data_) batch.push_back(rows_of(tensor, order(now).subspan(now.row, count)));
  const bool is_last = rows() - end < (options_.drop_last ? options_.size : 1);
  position_.set(Tensor::from<int64_t>({now.seed, now.epoch + (is_last ? 1 : 0), is_last ? 0 : end}));
  return batch;
}

Batches::Iterator& Batches::Iterator::operator++() {
  batch_ = batches_->position().row > 0 ? batches_->next() : std::vector<Tensor>();
  return *this;
}

}  // namespace weft::nn
