#include "tools/driver/library_call.h"

#include <mutex>

namespace shardc::tools {

struct EventRoute::Gate {
  explicit Gate(const runtime::EventListener &listener) : listener(&listener) {}

  std::mutex mutex;
  /// Null once the call has ended.
  const runtime::EventListener *listener;
};

EventRoute::EventRoute(const runtime::EventListener &listener)
    : gate_(std::make_shared<Gate>(listener)), diagnostics_(emitter()) {}

EventRoute::~EventRoute() {
  const std::scoped_lock lock(gate_->mutex);
  gate_->listener = nullptr;
}

runtime::EventListener EventRoute::emitter() const {
  return [gate = gate_](const runtime::RunEvent &event) {
    const std::scoped_lock lock(gate->mutex);
    if (gate->listener != nullptr && *gate->listener)
      (*gate->listener)(event);
  };
}

} // namespace shardc::tools
