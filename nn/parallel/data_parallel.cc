// A step is two Programs. The first gives this rank's part of the gradients, packed into buckets. MPI adds up each
// bucket over the ranks, and the second Program unpacks the sums for the optimizer.
#include "weft/nn/parallel/data_parallel.h"

#include <algorithm>

#include "weft/autograd/grad.h"
#include "weft/core/plan/computation.h"
#include "weft/nn/optim/trainable.h"
#include "weft/nn/parallel/transport.h"
#include "weft/ops/ops.h"

namespace weft::nn {
namespace {

/// Large enough that the latency of a message does not count. A larger parameter has a bucket to itself.
constexpr int64_t bucket_bytes = 4 << 20;

struct Bucket {
  DType dtype;
  std::vector<size_t> members{};
  Shape counts{};
  int64_t count = 0;
};

std::vector<Bucket> buckets_for(const Parameters& parameters) {
  std::vector<Bucket> buckets;
  for (size_t k = 0; k < parameters.size(); ++k) {
    const TensorType type = parameters[k].type();
    const DType dtype = detail::is_half(type.dtype) ? f32 : type.dtype;
    const int64_t count = type.count().value();
    auto bucket = std::ranges::find_if(buckets, [&](const Bucket& other) {
      return other.dtype == dtype && (other.count + count) * size_of(dtype) <= bucket_bytes;
    });
    if (bucket == buckets.end()) bucket = buckets.insert(bucket, {dtype});
    bucket->members.push_back(k);
    bucket->counts.emplace_back(count);
    bucket->count += count;
  }
  return buckets;
}

Values packed(const Values& gradients, const std::vector<Bucket>& buckets) {
  Values all;
  for (const Bucket& bucket : buckets) {
    Values parts;
    for (const size_t k : bucket.members) parts.push_back(reshape(cast(gradients[k], bucket.dtype), {-1}));
    all.push_back(concat(parts));
  }
  return all;
}

Values unpacked(const Values& sums, const std::vector<Bucket>& buckets, const Parameters& parameters) {
  Values gradients(parameters.size());
  for (size_t b = 0; b < buckets.size(); ++b) {
    const Values parts = split(sums[b], buckets[b].counts);
    for (size_t m = 0; m < parts.size(); ++m) {
      const size_t k = buckets[b].members[m];
      gradients[k] = cast(reshape(parts[m], parameters[k].type().shape), parameters[k].type().dtype);
    }
  }
  return gradients;
}

Parameters parameters_read(const Values& inputs, const Values& outputs, const Updates& updates) {
  const auto computation = detail::Computation::of(inputs, outputs, updates);
  const detail::GraphData& data = detail::Access::data(computation.graph);
  const std::vector<bool> needed = reachable(data, computation.roots(), detail::Follow::data_inputs);
  Parameters found;
  for (size_t n = 0; n < needed.size(); ++n) {
    const auto* read = data.nodes[n].op.get_if<detail::ReadOp>();
    if (needed[n] && read != nullptr) found.push_back(read->parameter);
  }
  return found;
}

bool is_generator(const Parameter& parameter) {
  const Parameter model = Rng(0).state();
  return parameter.name() == model.name() && parameter.type() == model.type();
}

Tensor rows_of(const Tensor& table, int64_t first, int64_t count) {
  Sizes sizes = table.sizes();
  const size_t row_bytes = table.bytes().size() / std::exchange(sizes[0], count);
  Tensor rows = Tensor::uninitialized(table.dtype(), sizes);
  std::ranges::copy(table.bytes().subspan(first * row_bytes, count * row_bytes), rows.bytes().begin());
  return rows;
}

/// This rank's rows of each tensor, and then their share of the batch.
std::vector<Tensor> shard_of(const std::vector<Tensor>& batch, const Ranks& ranks) {
  for (const Tensor& tensor : batch) {
    require(!tensor.sizes().empty() && tensor.sizes()[0] > 0, "DataParallel: {} has no rows", tensor.type());
    require(tensor.sizes()[0] == batch[0].sizes()[0], "DataParallel: {} and {} differ in their rows", batch[0].type(),
            tensor.type());
  }
  const int64_t rows = batch[0].sizes()[0];
  const auto start = [&](int64_t rank) { return (rank * rows + ranks.size() - 1) / ranks.size(); };
  const int64_t first = start(ranks.rank()), count = start(ranks.rank() + 1) - first;
  // The mean of no rows is NaN. So a rank that gets none takes one, which has no share.
  std::vector<Tensor> shard;
  shard.reserve(batch.size() + 1);
  for (const Tensor& tensor : batch) shard.push_back(count > 0 ? rows_of(tensor, first, count) : rows_of(tensor, 0, 1));
  shard.push_back(Tensor::full(f64, {}, static_cast<double>(count) / static_cast<double>(rows)));
  return shard;
}

}  // namespace

struct DataParallel::State {
  Ranks ranks;
  size_t input_count;
  Program local;  ///< For a rank that is alone, the whole step.
  std::optional<Program> update{};
  std::vector<Tensor> results{};  ///< The buckets, and then the loss.
  Parameters generators{};

  /// Each rank draws with a key of its own, or all would drop the same units. Between steps the keys agree again.
  void toggle_keys() {
    for (const Parameter& generator : generators) {
      Tensor state = generator.value();
      state.data<int64_t>()[0] ^= int64_t{ranks.rank()} << 40;
      generator.set(state);
    }
  }

  double shared_step(const std::vector<Tensor>& batch) {
    std::exception_ptr error;
    toggle_keys();
    try {
      local.run(shard_of(batch, ranks), results);
    } catch (const Error&) {
      error = std::current_exception();
    }
    toggle_keys();

    Tensor totals = Tensor::from<double>({results.back().item<double>(), error ? 1.0 : 0.0});
    ranks.transport_->sum(totals);
    if (error) std::rethrow_exception(error);
    require(totals.data<double>()[1] == 0, "DataParallel: the step failed on another rank");

    const std::span buckets = std::span(results).first(results.size() - 1);
    for (Tensor& bucket : buckets) ranks.transport_->sum(bucket);
    update->run(buckets, {});
    return totals.data<double>()[0];
  }
};

DataParallel::DataParallel(const Ranks& ranks, const Values& inputs, const Located& loss,
                           const optim::Optimizer& optimizer, const CompileOptions& options) {
  detail::require_loss("DataParallel", loss);
  require(!inputs.empty(), "DataParallel: there are no inputs to share out{}", detail::at_line(loss.where));
  for (const Value& input : inputs) {
    require(input.rank() > 0 && !input.dim(0).is_constant(),
            "DataParallel: the first size of each input must have a name, as ranks take parts of it, and {} has none{}",
            input.type(), detail::at_line(loss.where));
  }
  CompileOptions own = options;
  if (ranks.size() == 1) {
    own.updates += optimizer.minimize(loss);
    state_ = std::make_unique<State>(State{ranks, inputs.size(), compile(inputs, {loss}, own)});
    return;
  }
  if (own.threads == 0) own.threads = ranks.transport_->threads;

  const Parameters& weights = optimizer.parameters();
  const std::vector<Bucket> buckets = buckets_for(weights);
  Values fed = inputs;
  const Value part = cast(reshape(loss, {}), f64) * fed.emplace_back(loss.graph().input("share", f64, {}));
  Values outputs = packed(grad({part, loss.where}, weights), buckets);
  outputs.push_back(part);
  state_ = std::make_unique<State>(State{ranks, inputs.size(), compile(fed, outputs, own)});
  for (const Value& output : outputs) state_->results.emplace_back(output.dtype(), detail::sizes_of(output.shape()));
  const Parameters read = parameters_read(fed, outputs, own.updates);
  std::ranges::copy_if(read, std::back_inserter(state_->generators), is_generator);

  const Graph graph;
  Values sums;
  for (const Bucket& bucket : buckets) sums.push_back(graph.input("bucket", bucket.dtype, {bucket.count}));
  own.updates = optimizer.step(unpacked(sums, buckets, weights), loss.where);
  state_->update.emplace(compile(sums, {}, own));

  ranks.broadcast(read);
  ranks.broadcast(parameters_read(sums, {}, own.updates));
}

DataParallel::DataParallel(DataParallel&&) noexcept = default;
DataParallel& DataParallel::operator=(DataParallel&&) noexcept = default;
DataParallel::~DataParallel() = default;

double DataParallel::operator()(const std::vector<Tensor>& batch) {
  require(state_ != nullptr, "DataParallel: it has been moved from");
  require(batch.size() == state_->input_count, "DataParallel: it takes {} inputs, not {}", state_->input_count,
          batch.size());
  return state_->update ? state_->shared_step(batch) : state_->local(batch)[0].item<double>();
}

}  // namespace weft::nn
