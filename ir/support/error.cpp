#include "ir/support/error.h"

#include "ir/support/diagnostics.h"
#include "ir/support/enum_names.h"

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

std::string Diagnostic::line() const { return shardc::line(place, nameOf(severity), text); }

static thread_local const DiagnosticScope *innermostScope = nullptr;

DiagnosticScope::DiagnosticScope(DiagnosticHandler handler)
    : handler_(std::move(handler)), outer_(std::exchange(innermostScope, this)) {}

DiagnosticScope::~DiagnosticScope() { innermostScope = outer_; }

DiagnosticHandler DiagnosticScope::current() {
  if (innermostScope != nullptr)
    return innermostScope->handler_;
  return
      [](const Diagnostic &diagnostic) { std::fputs((diagnostic.line() + "\n").c_str(), stderr); };
}

void warn(std::string_view place, std::string_view text) {
  DiagnosticScope::current()(
      {.severity = Severity::Warning, .place = std::string(place), .text = std::string(text)});
}

void remark(std::string_view place, std::string_view text) {
  DiagnosticScope::current()(
      {.severity = Severity::Note, .place = std::string(place), .text = std::string(text)});
}

} // namespace shardc
