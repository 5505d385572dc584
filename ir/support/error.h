#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

namespace shardc {

/// Whose fault an error is, which decides the exit status and which of several errors is shown.
enum class Fault : uint8_t {
  BadInput, ///< The user's command or files. Exit 2.
  Failure,  ///< Something went wrong while running. Exit 1.
  Peer,     ///< A consequence of another role's error. Exit 1.
  Internal, ///< A bug in shardc. Exit 1.
};

/// The only exception type that shardc throws: a place (such as FILE:LINE), a cause and a fix.
class Error : public std::exception {
public:
  struct Note {
    std::string place, text;
  };

  Error(Fault fault, std::string place, std::string cause);

  Error fix(std::string advice) const;
  /// Points at a second place, such as the other party of a mismatch.
  Error note(std::string place, std::string text) const;
  /// A copy with another place, for a caller that knows the place better.
  Error at(std::string place) const;

  Fault fault() const { return fault_; }
  const std::string &place() const { return place_; }
  const std::string &cause() const { return cause_; }
  const std::string &advice() const { return advice_; }
  const std::vector<Note> &notes() const { return notes_; }
  int exitStatus() const { return fault_ == Fault::BadInput ? 2 : 1; }

  /// "PLACE: error: CAUSE", then a line for each note and one for the fix.
  const char *what() const noexcept override { return text_.c_str(); }

private:
  void render();

  Fault fault_;
  std::string place_, cause_, advice_, text_;
  std::vector<Note> notes_;
};

template <typename... Args>
Error badInput(std::string_view place, fmt::format_string<Args...> cause, Args &&...args) {
  return {Fault::BadInput, std::string(place), fmt::format(cause, std::forward<Args>(args)...)};
}

template <typename... Args>
Error failure(std::string_view place, fmt::format_string<Args...> cause, Args &&...args) {
  return {Fault::Failure, std::string(place), fmt::format(cause, std::forward<Args>(args)...)};
}

template <typename... Args> Error internalError(fmt::format_string<Args...> cause, Args &&...args) {
  return Error(Fault::Internal, "", fmt::format(cause, std::forward<Args>(args)...))
      .fix("this is a bug in shardc; please report it with the job and the model");
}

/// Reports a warning to this thread's handler, which diagnostics.h describes.
void warn(std::string_view place, std::string_view text);
/// Reports a note in the same way.
void remark(std::string_view place, std::string_view text);

} // namespace shardc
