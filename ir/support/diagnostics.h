#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>

namespace shardc {

enum class Severity : uint8_t { Warning, Note };
constexpr auto namesOf(Severity) { return std::array{"warning", "note"}; }

/// What `warn` or `remark` reports.
struct Diagnostic {
  Severity severity = Severity::Warning;
  std::string place, text;

  /// "PLACE: warning: TEXT", with no newline.
  std::string line() const;
};

using DiagnosticHandler = std::function<void(const Diagnostic &)>;

/// Sends this thread's warnings and notes to a handler, for as long as the scope lives. Scopes
/// nest. A thread with no scope prints its diagnostics on standard error, so a new thread that may
/// warn opens a scope with the `current()` handler of the thread that started it.
class DiagnosticScope {
public:
  explicit DiagnosticScope(DiagnosticHandler handler);
  DiagnosticScope(const DiagnosticScope &) = delete;
  DiagnosticScope &operator=(const DiagnosticScope &) = delete;
  ~DiagnosticScope();

  static DiagnosticHandler current();

private:
  DiagnosticHandler handler_;
  const DiagnosticScope *outer_;
};

/// A scope that drops all diagnostics, for work that only repeats other work, or tries something
/// that the user did not ask for.
class Quiet : DiagnosticScope {
public:
  Quiet() : DiagnosticScope([](const Diagnostic &) {}) {}
};

} // namespace shardc
