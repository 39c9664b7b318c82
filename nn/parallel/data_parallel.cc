// A step is two Programs. The first is made for each size of batch: it gives the loss and the gradients of the whole
// batch, packed into buckets. The second unpacks them for the optimizer.
#include "weft/nn/parallel/data_parallel.h"

#include <algorithm>
#include <list>

#include "weft/nn/parallel/sharding.h"
#include "weft/nn/parallel/transport.h"
#include "weft/ops/ops.h"

namespace weft::nn {
namespace {

/// Large enough that the latency of a message does not count. A larger parameter has a bucket to itself.
constexpr int64_t bucket_bytes = 4 << 20;
constexpr size_t max_cached_sizes = 16;

struct Bucket {
  DType dtype;
  std::vector<size_t> members{};
  Shape counts{};
  int64_t count = 0;
};

std::vector<Bucket> buckets_for(const Parameters& parameters, const Values& gradients) {
  std::vector<Bucket> buckets;
  for (size_t k = 0; k < parameters.size(); ++k) {
    if (!gradients[k].defined()) continue;
    const TensorType type = parameters[k].type();
    const DType dtype = is_half(type.dtype) ? f32 : type.dtype;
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

Value packed(const Values& gradients, const Bucket& bucket) {
  Values parts;
  for (const size_t k : bucket.members) parts.push_back(reshape(cast(gradients[k], bucket.dtype), {-1}));
  return concat(parts);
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

void require_rows(const std::vector<Tensor>& batch) {
  for (const Tensor& tensor : batch) {
    require(!tensor.sizes().empty() && tensor.sizes()[0] > 0, "DataParallel: {} has no rows", tensor.type());
    require(tensor.sizes()[0] == batch[0].sizes()[0], "DataParallel: {} and {} differ in their rows", batch[0].type(),
            tensor.type());
  }
}

}  // namespace

struct DataParallel::State {
  struct Sized {
    std::vector<TensorType> types;
    Program gradients;
  };

  Ranks ranks;
  detail::Computation whole;  ///< The loss, with the updates that come with it.
  CompileOptions options;
  std::optional<Program> update{};  ///< For a rank that is alone, the whole step.
  std::vector<std::string> row_names{};
  Parameters weights{};
  std::vector<Bucket> buckets{};
  std::vector<Tensor> results{};      ///< The buckets, and then the loss.
  std::list<Sized> programs{};        ///< The most recently used is first.
  std::exception_ptr interruption{};  ///< What a sum threw, which all ranks know of.

  Program compile_gradients(const std::vector<TensorType>& types) const {
    const Graph graph;
    detail::AllReducer reducer(graph);
    const detail::Computation part =
        shard(whole, {whole.bind_sizes(types), row_names, ranks.size()}, ranks.rank(), graph, reducer);
    const Value loss = detail::Access::value(graph, part.outputs[0]);
    const Values terms = reducer.gradient_terms(loss, weights, ranks.is_first());
    Values outputs;
    for (const Bucket& bucket : buckets) outputs.push_back(reducer.sum(packed(terms, bucket)));
    outputs.push_back(loss);
    CompileOptions own = options;
    for (const auto& write : part.writes)
      own.updates += assign(write.target, {detail::Access::value(graph, write.value), write.where});
    return compile(values_of(graph, part.inputs), outputs, own);
  }

  Program& program_for(const std::vector<Tensor>& batch) {
    require_rows(batch);
    std::vector<TensorType> types(batch.size());
    std::ranges::transform(batch, types.begin(), &Tensor::type);
    if (const auto cached = std::ranges::find(programs, types, &Sized::types); cached != programs.end()) {
      programs.splice(programs.begin(), programs, cached);
    } else {
      programs.push_front({types, compile_gradients(types)});
      if (programs.size() > max_cached_sizes) programs.pop_back();
    }
    return programs.front().gradients;
  }

  void sum(DType dtype, std::span<std::byte> elements) {
    try {
      ranks.transport_->sum(dtype, elements);
    } catch (const Error&) {
      interruption = std::current_exception();
      throw;
    }
  }

  /// All that can fail on one rank alone comes before a sum, where the others learn of it.
  double shared_step(const std::vector<Tensor>& batch) {
    try {
      program_for(batch).run(batch, results);
    } catch (...) {
      if (interruption) std::rethrow_exception(std::exchange(interruption, nullptr));
      ranks.transport_->give_up();
      throw;
    }
    update->run(std::span(results).first(buckets.size()), {});
    return results.back().item<double>();
  }
};

DataParallel::DataParallel(const Ranks& ranks, const Values& inputs, const Located& loss,
                           const optim::Optimizer& optimizer, const CompileOptions& options) {
  require(!inputs.empty(), "DataParallel: there are no inputs to share out{}", detail::at_line(loss.where));
  const Values gradients = optimizer.gradients(loss);
  state_ = std::make_unique<State>(State{ranks, detail::Computation::of(inputs, {loss}, options.updates), options});
  State& state = *state_;
  for (const Value& input : inputs) {
    const std::string* name = input.rank() > 0 ? detail::name_of(input.shape()[0]) : nullptr;
    require(name != nullptr,
            "DataParallel: the first size of each input must have a name, as ranks take parts of it, and {} has none{}",
            input.type(), detail::at_line(loss.where));
    state.row_names.push_back(*name);
  }
  CompileOptions& own = state.options;
  if (ranks.size() == 1) {
    own.updates += optimizer.step(gradients, loss.where);
    state.update = compile(inputs, {loss}, own);
    return;
  }
  if (own.threads == 0) own.threads = ranks.transport_->threads;
  if (!own.kernels) own.kernels = default_kernels();
  detail::add_all_reduce_kernel(*own.kernels, std::bind_front(&State::sum, &state));

  state.weights = optimizer.parameters();
  state.buckets = buckets_for(state.weights, gradients);
  const Graph graph;
  Values sums;
  for (const Bucket& bucket : state.buckets) {
    sums.push_back(graph.input("bucket", bucket.dtype, {bucket.count}));
    state.results.emplace_back(bucket.dtype, Sizes{bucket.count});
  }
  state.results.emplace_back(loss.dtype(), sizes_of(loss.shape()));
  own.updates = optimizer.step(unpacked(sums, state.buckets, state.weights), loss.where);
  state.update = compile(sums, {}, own);
  own.updates = {};

  const detail::Function whole{state.whole.graph, {}, state.whole.roots()};
  ranks.broadcast(distinct_parameters({whole.parameters(detail::Follow::data_inputs), state.weights}));
  ranks.broadcast(optimizer.state());
}

DataParallel::DataParallel(DataParallel&&) noexcept = default;
DataParallel& DataParallel::operator=(DataParallel&&) noexcept = default;
DataParallel::~DataParallel() = default;

double DataParallel::operator()(const std::vector<Tensor>& batch) {
  require(state_ != nullptr, "DataParallel: it has been moved from");
  const size_t count = state_->whole.inputs.size();
  require(batch.size() == count, "DataParallel: it takes {} inputs, not {}", count, batch.size());
  return state_->ranks.size() > 1 ? state_->shared_step(batch) : (*state_->update)(batch)[0].item<double>();
}

}  // namespace weft::nn
