#include "tools/launcher/messages.h"

namespace shardc {

SHARDC_PACKED_FIELDS(Error::Note, place, text);

namespace tools {

using PackedError =
    std::tuple<Fault, std::string, std::string, std::string, std::vector<Error::Note>>;
using PackedReport =
    std::tuple<Report::Kind, std::string, Report::Clock::time_point, std::optional<PackedError>>;

const char *launcherVersion() { return SHARDC_VERSION; }

std::string Report::encode() const {
  std::optional<PackedError> parts;
  if (error)
    parts.emplace(error->fault(), error->place(), error->cause(), error->advice(), error->notes());
  return pack(PackedReport(kind, text, time, parts));
}

Report Report::decode(std::string_view message) {
  auto [kind, text, time, parts] = unpack<PackedReport>(message);
  Report report{.kind = kind, .text = std::move(text), .time = time};
  if (!parts)
    return report;
  const auto &[fault, place, cause, advice, notes] = *parts;
  Error error = Error(fault, place, cause).fix(advice);
  for (const Error::Note &note : notes)
    error = error.note(note.place, note.text);
  report.error = std::move(error);
  return report;
}

} // namespace tools
} // namespace shardc
