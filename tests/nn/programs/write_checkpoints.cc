// Built against Weft 0.1.0 and run in tests/nn/fixtures, this writes the checkpoints of version 1 there.
#include "../released_runs.h"

int main() {
  for (const weft::DType dtype : {weft::f32, weft::f16}) {
    weft::testing::ReleasedRun run{dtype};
    for (const char* runs : {"3", "6"}) {
      run.train(3);
      run.checkpoint.save("checkpoint_1_" + to_string(dtype) + "_after_" + runs + ".safetensors");
    }
  }
}
