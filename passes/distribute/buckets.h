#pragma once

#include "ir/core/builder.h"

#include <map>
#include <string>
#include <vector>

namespace shardc::passes {

/// Sums a step's dense gradients over the trainers, in buckets of at most `bucket_mb`. They are
/// filled in the order of the backward pass, and a larger gradient has one to itself.
class Buckets {
public:
  /// Starts each bucket right behind its last gradient.
  explicit Buckets(ir::Builder &b);

  /// Appends the waits, and maps each gradient to its total.
  void addWaits(std::map<ir::ValueId, ir::ValueId> &totals);

private:
  struct Bucket {
    std::string edge;
    ir::Strings parameters;
    ir::Values gradients;
    ir::ValueId value = 0;

    ir::Attributes attributes() const { return {{"edge", edge}, {"parameters", parameters}}; }
  };

  ir::Builder &b_;
  std::vector<Bucket> buckets_;
};

} // namespace shardc::passes
