#include "weft/nn/optim/trainable.h"

#include <algorithm>
#include <cmath>

#include "weft/autograd/backward_pass.h"
#include "weft/nn/parameter_set.h"
#include "weft/ops/create/constants.h"

namespace weft::detail {

void require_trainable(const std::string& optimizer, const Parameters& parameters) {
  require(!parameters.empty(), "{}: there are no parameters", optimizer);
  ParameterSet listed;
  for (size_t k = 0; k < parameters.size(); ++k) {
    const Parameter& parameter = parameters[k];
    const char* problem = !parameter.defined()                  ? "is undefined"
                          : !is_inexact(parameter.type().dtype) ? "has a dtype without gradients"
                          : parameter.is_frozen()               ? "is frozen"
                          : !listed.insert(parameter).second    ? "is listed twice"
                                                                : nullptr;
    if (problem == nullptr) continue;
    fail("{}: parameter {}{} {}", optimizer, k,
         parameter.defined() ? message(" (\"{}\", {})", parameter.name(), parameter.type()) : "", problem);
  }
}

void require_amount(const std::string& optimizer, const char* option, double number) {
  require(std::isfinite(number) && number >= 0, "{}: {} must be finite and not negative, not {}", optimizer, option,
          number);
}

Values reached_gradients(const std::string& optimizer, const Located& loss, const Parameters& parameters) {
  if (!is_float(loss.dtype()) || loss.type().count() != 1) {
    fail("{}: the loss must be one float, not {}{}", optimizer, loss.type(), at_line(loss.where));
  }
  const CallerScope caller(loss);
  Values reads;
  for (const Parameter& parameter : parameters) reads.push_back(loss.graph().read(parameter));
  Values gradients = backward_pass({loss}, reads, {ones_like(loss)}, Purpose::gradient);
  require(std::ranges::any_of(gradients, &Value::defined), "{}: the loss reaches none of its {} parameters{}",
          optimizer, parameters.size(), at_line(loss.where));
  return gradients;
}

}  // namespace weft::detail
