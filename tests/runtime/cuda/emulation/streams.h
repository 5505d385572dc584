#pragma once

#include "tests/runtime/cuda/emulation/machine.h"

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

namespace shardc::test::emulated {

/// Every entry point holds it, so any thread may run any stream's work.
std::unique_lock<std::mutex> lockMachine();
[[noreturn]] void misuse(std::string_view what);
/// The calling thread's.
int &currentGpu();

/// False while it waits for something that cannot happen yet.
using Task = std::function<bool()>;

struct Stream : std::enable_shared_from_this<Stream> {
  int gpu = 0, number = 0;
  int64_t added = 0, done = 0;
  std::deque<Task> tasks;
  bool isRunning = false;
  /// Takes the tasks during a capture.
  std::unique_ptr<std::vector<Task>> graph;

  /// It must be on the calling thread's GPU.
  static Stream &of(cudaStream_t handle);

  void add(Task task);
  void addWork(std::function<void()> work);
  /// Counts as a kernel.
  void launch(std::function<void()> kernel);
  /// Runs tasks until `position` of them are done, or one must wait.
  bool advance(int64_t position);
};

/// Blocks until the stream has come that far, and lets other threads in meanwhile.
void finish(Stream &stream, int64_t position, std::unique_lock<std::mutex> &lock);
/// The same for all work on the calling thread's GPU.
void finishGpu(std::unique_lock<std::mutex> &lock);
/// Locks the machine for an allocation or a launch, which block if `Machine::callsBlock`.
std::unique_lock<std::mutex> lockForBlockingCall();

} // namespace shardc::test::emulated
