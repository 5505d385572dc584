#include "ir/support/error.h"

#include "ir/support/quiet.h"

#include <cstdio>
#include <utility>

namespace shardc {

static std::string line(std::string_view place, std::string_view severity, std::string_view text) {
  return fmt::format("{}{}{}: {}", place, place.empty() ? "" : ": ", severity, text);
}

Error::Error(Fault fault, std::string place, std::string cause)
    : fault_(fault), place_(std::move(place)), cause_(std::move(cause)) {
  render();
}

Error Error::fix(std::string advice) const {
  Error error = *this;
  error.advice_ = std::move(advice);
  error.render();
  return error;
}

Error Error::note(std::string place, std::string text) const {
  Error error = *this;
  error.notes_.push_back({.place = std::move(place), .text = std::move(text)});
  error.render();
  return error;
}

Error Error::at(std::string place) const {
  Error error = *this;
  error.place_ = std::move(place);
  error.render();
  return error;
}

void Error::render() {
  text_ = line(place_, "error", cause_);
  for (const Note &note : notes_)
    text_ += "\n" + line(note.place, "note", note.text);
  if (!advice_.empty())
    text_ += "\nfix: " + advice_;
}

static thread_local bool isQuiet = false;

Quiet::Quiet() : wasQuiet_(std::exchange(isQuiet, true)) {}
Quiet::~Quiet() { isQuiet = wasQuiet_; }

void warn(std::string_view place, std::string_view text) {
  if (!isQuiet)
    std::fputs((line(place, "warning", text) + "\n").c_str(), stderr);
}

void remark(std::string_view place, std::string_view text) {
  if (!isQuiet)
    std::fputs((line(place, "note", text) + "\n").c_str(), stderr);
}

} // namespace shardc
