#pragma once

#include "ir/core/builder.h"

#include <map>
#include <set>
#include <string>
#include <vector>

namespace shardc::passes {

/// All-reduces the gradients of replicated dense parameters in buckets of at most `bucket_mb`. The
/// buckets fill in the order of the backward pass, and a larger gradient has a bucket to itself.
class Buckets {
public:
  /// Starts each bucket right behind its last gradient.
  Buckets(ir::Builder &b, const std::set<ir::ValueId> &gradients);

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
