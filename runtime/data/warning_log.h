#pragma once

#include "ir/support/error.h"

#include <mutex>
#include <set>
#include <string>

namespace shardc::runtime {

/// Keeps a dataset's later passes from repeating a warning.
class WarningLog {
public:
  explicit WarningLog(std::set<std::string> warnedPlaces = {}) : places_(std::move(warnedPlaces)) {}

  std::set<std::string> warnedPlaces() {
    const std::scoped_lock lock(mutex_);
    return places_;
  }

  void warnOnce(const std::string &place, std::string_view text) {
    const std::scoped_lock lock(mutex_);
    if (places_.insert(place).second)
      warn(place, text);
  }

private:
  std::mutex mutex_;
  std::set<std::string> places_;
};

} // namespace shardc::runtime
