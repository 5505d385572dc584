#include "runtime/metrics/tensorboard_file.h"

#include "ir/support/error.h"
#include "ir/support/files.h"
#include "ir/support/json.h"
#include "runtime/metrics/tf_records.h"

#include <tensorboard.pb.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <optional>
#include <utility>

namespace shardc::runtime {

constexpr std::string_view kEventFilePrefix = "events.out.tfevents.", kEventFileSuffix = ".shardc";

static double secondsSince1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// TensorBoard reads a folder's files in the order of their names.
static std::string eventFileIn(const std::string &dir, int64_t time) {
  return fmt::format("{}/{}{:010}{}", dir, kEventFilePrefix, time, kEventFileSuffix);
}

static std::optional<int64_t> timeOfNewestEventFile(const std::string &dir) {
  std::optional<int64_t> newest;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(dir, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    llvm::StringRef digits = name;
    if (int64_t time = 0; digits.consume_front(kEventFilePrefix) &&
                          digits.consume_back(kEventFileSuffix) && !digits.getAsInteger(10, time))
      newest = std::max(newest.value_or(time), time);
  }
  return newest;
}

/// The version makes TensorBoard accept steps out of order. The start makes it forget the files
/// before this one, but only if they began with a start too.
static std::string eventFileHeader(double time) {
  tensorboard::Event event;
  event.set_wall_time(time);
  event.set_file_version("brain.Event:2");
  const std::string version = toTfRecord(event.SerializeAsString());
  event.mutable_session_log()->set_status(tensorboard::SessionLog::START);
  return version + toTfRecord(event.SerializeAsString());
}

/// A TensorBoard that is running has read the old file, and never looks back. A new file with the
/// whole history replaces what it shows. The old one is emptied, since TensorBoard's Rust loader
/// ignores a start, and not removed, since its Python loader never gets past a file that is gone.
static void supersedeEventFile(const std::string &dir, const std::string &old,
                               const std::string &next, std::string_view content) {
  // TensorBoard would open a temporary file that had "tfevents" in its name.
  const std::string temporary = dir + "/events.next";
  writeFile(temporary, content, IfExists::Replace);
  std::error_code error;
  std::filesystem::rename(temporary, next, error);
  if (error)
    throw failure(next, "cannot write this file: {}", error.message())
        .fix("check the free space and the folder's permissions");
  writeFile(old, "", IfExists::Replace);
}

TensorBoardFile::TensorBoardFile(const std::string &dir, int64_t step) : step_(step) {
  const auto now = static_cast<int64_t>(secondsSince1970());
  const std::optional<int64_t> newest = timeOfNewestEventFile(dir);
  path_ = eventFileIn(dir, newest.value_or(now));
  if (std::error_code ignored; !std::filesystem::is_regular_file(path_, ignored))
    return;
  const Bytes content = readFile(path_);
  hasHeader_ = !content.view().empty();
  if (!hasHeader_)
    return;
  if (const std::string kept = keepEarlier(content.view()); kept != content.view()) {
    const std::string next = eventFileIn(dir, std::max(now, newest.value_or(now) + 1));
    supersedeEventFile(dir, std::exchange(path_, next), next, kept);
  }
}

std::string TensorBoardFile::keepEarlier(std::string_view content) {
  std::optional<double> began;
  std::string kept;
  tensorboard::Event event;
  for (const std::string_view record : contentsOfTfRecords(content)) {
    if (!event.ParseFromString(std::string(record)))
      continue;
    began = began.value_or(event.wall_time());
    if (!event.has_summary() || event.step() > step_)
      continue;
    kept += toTfRecord(record);
    if (event.step() == step_)
      summariesOfStart_.insert(event.summary().SerializeAsString());
  }
  return eventFileHeader(began.value_or(secondsSince1970())) + kept;
}

std::string TensorBoardFile::recordsOf(int64_t step, const NamedNumbers &scalars) {
  tensorboard::Event event;
  event.set_wall_time(secondsSince1970());
  event.set_step(step);
  for (const auto &[tag, number] : scalars) {
    tensorboard::Summary::Value &value = *event.mutable_summary()->add_value();
    // Like JSON, protobuf's strings hold only UTF-8.
    value.set_tag(jsonText(tag));
    value.set_simple_value(static_cast<float>(number));
  }
  if (step == step_ && summariesOfStart_.contains(event.summary().SerializeAsString()))
    return "";
  return (std::exchange(hasHeader_, true) ? "" : eventFileHeader(event.wall_time())) +
         toTfRecord(event.SerializeAsString());
}

} // namespace shardc::runtime
