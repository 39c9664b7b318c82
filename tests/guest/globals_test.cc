// A host program's globals are made before those of a static library, so Weft must have none that need making.
#include "trainer.h"

using namespace weft;
using namespace weft::testing;

namespace {

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): that is what is tested.
const Tensor trained_before_main = Trainer(Backend::cpu, 1).train(1);

}  // namespace

TEST_CASE("a global can compile and run a Program") {
  check_close(trained_before_main, Trainer(Backend::cpu, 1).train(1), 0);
}
