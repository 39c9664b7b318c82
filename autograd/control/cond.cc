#include "weft/autograd/control/cond.h"

#include "weft/autograd/control/cond_op.h"
#include "weft/autograd/trace.h"

namespace weft {

Values cond(const Located& predicate, const std::function<Values()>& then, const std::function<Values()>& otherwise) {
  using namespace detail;
  require(then != nullptr && otherwise != nullptr, "cond: it needs two branches{}", at_line(predicate.where));
  const auto traced = [&](const std::function<Values()>& branch) {
    return trace(predicate.graph(), {}, [&](const Values& /*none*/) { return branch(); }, {"cond", predicate.where});
  };
  Closure yes = traced(then), no = traced(otherwise);
  share_captures(yes, no);
  return apply_all(Cond::of(yes.function, no.function), yes.operands({predicate}), predicate.where);
}

Value cond(const Located& predicate, const std::function<Value()>& then, const std::function<Value()>& otherwise) {
  require(then != nullptr && otherwise != nullptr, "cond: it needs two branches{}", detail::at_line(predicate.where));
  return cond(
      predicate, [&] { return Values{then()}; }, [&] { return Values{otherwise()}; })[0];
}

}  // namespace weft
