// The losses of tools/peers/run_torch.py, as a user of Weft would write them.
#pragma once

#include <weft/weft.h>

namespace weft::bench {

Value policy(const Parameters& p, const Value& x, const Value& y);
Value mlp(const Parameters& p, const Value& x, const Value& y);
Value pinn(const Parameters& p, const Value& x, const Value& t);
Value cnn(const Parameters& p, const Value& x, const Value& y);
Value espcn(const Parameters& p, const Value& x, const Value& y);
Value lstm(const Parameters& p, const Value& x, const Value& y);
Value gpt(const Parameters& p, const Value& tokens, const Value& y);
Value resnet(const Parameters& p, const Value& x, const Value& y);
Value unet(const Parameters& p, const Value& x, const Value& y);
Value llama(const Parameters& p, const Value& x, const Value& y);
Value gnn(const Parameters& p, const Value& x, const Value& edges);
Value gmm(const Parameters& p, const Value& points, const Value& weights);

}  // namespace weft::bench
