#include "runtime/data/text/text_pins.h"

#include "runtime/data/text/byte_source.h"
#include "runtime/data/text/cells.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>

#include <thread>

namespace shardc::runtime {

/// Stored pins depend on these.
constexpr size_t kHeadLines = 16, kTailLines = 4;
constexpr unsigned kMarkedBytes = 32 << 10;

/// A sample of a file has a partial line at its start or its end, which is left out.
static std::vector<uint32_t> hashesOfLines(llvm::StringRef text, bool isHead) {
  if (text.size() == kMarkedBytes)
    text = isHead ? text.take_front(text.find_last_of("\r\n") + 1)
                  : text.substr(text.find_first_of("\r\n"));
  text.consume_front("\xEF\xBB\xBF");
  llvm::SmallVector<llvm::StringRef> lines;
  llvm::SplitString(text, lines, "\r\n");
  const llvm::ArrayRef<llvm::StringRef> all = lines;
  std::vector<uint32_t> hashes;
  for (const llvm::StringRef line : isHead ? all.take_front(kHeadLines) : all.take_back(kTailLines))
    hashes.push_back(static_cast<uint32_t>(hashText(line, 0)));
  return hashes;
}

std::vector<FilePin> pinFiles(const std::vector<std::string> &paths) {
  constexpr int64_t kCheckedInAll = int64_t{32} << 20;
  std::vector<FilePin> pins;
  for (const std::string &path : paths) {
    PinnedFile file(path);
    FilePin &pin = pins.emplace_back(file.pin(kCheckedInAll / std::ssize(paths)));
    if (isColumnar(file.kind()))
      continue;
    ByteSource source(path, &pin);
    std::string top(kMarkedBytes, '\0');
    top.resize(source.read(top.data(), kMarkedBytes));
    pin.head = hashesOfLines(top, /*isHead=*/true);
    pin.tail = hashesOfLines(source.lastBytes(kMarkedBytes), /*isHead=*/false);
  }
  return pins;
}

std::vector<std::string> namesOfPins(const std::vector<FilePin> &pins) {
  std::vector<std::string> names;
  names.reserve(pins.size());
  for (const FilePin &pin : pins)
    names.push_back(pin.name);
  return names;
}

bool stillHolds(const std::string &path, const FilePin &now, const FilePin &before) {
  return now.hasContentOf(before) || PinnedFile(path).holds(before);
}

bool looksMended(const FilePin &before, const FilePin &now) {
  // A columnar file has no lines to compare, so only a position's count and marks can tell.
  if (before.head.empty() && now.head.empty() && before.bytes > 0 && now.bytes > 0)
    return before.name == now.name;
  size_t kept = 0;
  for (const auto [line, hash] : llvm::enumerate(before.head)) {
    // A line may have moved by one.
    const llvm::ArrayRef<uint32_t> upToNext = llvm::ArrayRef(now.head).take_front(line + 2);
    if (llvm::is_contained(upToNext.take_back(3), hash))
      ++kept;
  }
  // Another day's file has the same header, so one line alone proves nothing.
  if (2 * kept < before.head.size() || (kept < 2 && before.name != now.name))
    return false;
  if (now.bytes >= before.bytes)
    return true;
  if (before.tail.empty())
    return now.bytes >= before.bytes - before.bytes / 4;
  return llvm::any_of(before.tail,
                      [&](uint32_t hash) { return llvm::is_contained(now.tail, hash); });
}

void awaitLastLine(const std::string &path, const FilePin &pin) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::system_clock;
  llvm::sys::fs::file_status status;
  if (llvm::sys::fs::status(path, status))
    return;
  const auto deadline =
      std::min<llvm::sys::TimePoint<>>(status.getLastModificationTime(), Clock::now()) + 1s;
  if (Clock::now() >= deadline || pin.head.empty())
    return;
  const std::string last = ByteSource(path, &pin).lastBytes(1);
  if (last.empty() || last == "\n" || last == "\r")
    return;
  for (const PinnedFile file(path, &pin); file.readGrowth(1).empty() && Clock::now() < deadline;)
    std::this_thread::sleep_for(20ms);
}

} // namespace shardc::runtime
