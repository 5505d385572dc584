#include "tools/launcher/report.h"

namespace shardc::tools {

ControlSocket::Message Report::encode() const {
  ControlSocket::Message message{std::to_string(static_cast<int>(kind)), text,
                                 std::to_string(time.time_since_epoch().count())};
  if (error) {
    message.insert(message.end(), {std::to_string(static_cast<int>(error->fault())), error->place(),
                                   error->cause(), error->advice()});
    for (const Error::Note &note : error->notes())
      message.insert(message.end(), {note.place, note.text});
  }
  return message;
}

Report Report::decode(const ControlSocket::Message &message) {
  size_t taken = 0;
  const auto next = [&] { return message.at(taken++); };
  Report report{.kind = static_cast<Kind>(std::stoi(next())),
                .text = next(),
                .time = Clock::time_point(Clock::duration(std::stoll(next())))};
  if (taken == message.size())
    return report;

  // Braces, since they evaluate from left to right.
  Error error{static_cast<Fault>(std::stoi(next())), next(), next()};
  error = error.fix(next());
  while (taken < message.size()) {
    const Error::Note note{.place = next(), .text = next()};
    error = error.note(note.place, note.text);
  }
  report.error = std::move(error);
  return report;
}

} // namespace shardc::tools
