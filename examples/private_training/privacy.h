#pragma once

#include <cstdint>

/// An epsilon for which so many steps are (epsilon, delta)-differentially private. Each step takes each example with
/// probability `rate`, and adds noise of `noise` times the bound on one example's gradient.
///
/// It goes through Renyi's divergence of whole orders.
double privacy_spent(int64_t steps, double rate, double noise, double delta);
