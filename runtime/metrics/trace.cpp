#include "runtime/metrics/trace.h"

#include "ir/support/files.h"
#include "ir/support/json.h"

#include <fmt/core.h>

namespace shardc::runtime {

void Trace::add(const Event &event) {
  if (events_.size() < kMostSpans)
    events_.push_back(event);
  else
    ++dropped_;
}

std::string Trace::encode(const std::string &role, int track) const {
  const auto microseconds = [](Clock::time_point time) {
    return std::chrono::duration_cast<std::chrono::microseconds>(time.time_since_epoch()).count();
  };
  const std::string title =
      dropped_ == 0 ? role : fmt::format("{} (its last {} spans are left out)", role, dropped_);
  std::string text = jsonObject([&](llvm::json::OStream &json) {
    json.attribute("name", "process_name");
    json.attribute("ph", "M");
    json.attribute("pid", track);
    json.attributeObject("args", [&] { json.attribute("name", title); });
  });
  for (const Event &event : events_)
    text += "," + jsonObject([&](llvm::json::OStream &json) {
              json.attribute("name", jsonText(std::string(event.name)));
              json.attribute("ph", "X");
              json.attribute("pid", track);
              json.attribute("tid", 0);
              json.attribute("ts", microseconds(event.start));
              json.attribute("dur", microseconds(event.end) - microseconds(event.start));
              json.attributeObject("args", [&] { json.attribute("step", event.step); });
            });
  return text;
}

void writeTrace(const std::string &file, llvm::ArrayRef<std::string> parts) {
  OutputFile out(file, IfExists::Refuse);
  out.write("{\"traceEvents\":[\n");
  for (const std::string &part : parts) {
    out.write(&part == parts.begin() ? "" : ",");
    out.write(part);
  }
  out.write("]}\n");
  out.commit();
}

} // namespace shardc::runtime
