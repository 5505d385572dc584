#pragma once

#include "runtime/metrics/events.h"
#include "tools/launcher/current_error.h"

#include <memory>
#include <new>
#include <system_error>

namespace shardc::tools {

/// Leads the events of one call to its listener, this thread's warnings and notes among them.
class EventRoute {
public:
  explicit EventRoute(const runtime::EventListener &listener);
  ~EventRoute();

  /// Any thread may call the result. A thread that outlives the route reaches nobody.
  runtime::EventListener emitter() const;

private:
  struct Gate;

  std::shared_ptr<Gate> gate_;
  DiagnosticScope diagnostics_;
};

/// The frame of every call in driver.h. `work` gets the emitter for its events.
template <typename Work>
auto libraryCall(const runtime::EventListener &listener, const Work &work) {
  try {
    const EventRoute route(listener);
    return work(route.emitter());
  } catch (const std::bad_alloc &) {
    throw currentError();
  } catch (const std::system_error &) {
    throw currentError();
  }
}

} // namespace shardc::tools
