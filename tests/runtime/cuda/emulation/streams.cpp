#include "tests/runtime/cuda/emulation/streams.h"

#include "tests/runtime/cuda/emulation/memory.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace shardc::test::emulated {

namespace {

struct Event {
  std::shared_ptr<Stream> stream;
  int64_t position = 0;
};

using Graph = std::shared_ptr<std::vector<Task>>;

} // namespace

static std::vector<std::shared_ptr<Stream>> &liveStreams() {
  static std::vector<std::shared_ptr<Stream>> streams;
  return streams;
}

std::unique_lock<std::mutex> lockMachine() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

void misuse(std::string_view what) {
  std::fprintf(stderr, "emulated GPU: %.*s\n", static_cast<int>(what.size()), what.data());
  std::abort();
}

int &currentGpu() {
  thread_local int gpu = 0;
  return gpu;
}

Stream &Stream::of(cudaStream_t handle) {
  if (handle == nullptr)
    misuse("the default stream is used");
  auto &stream = *reinterpret_cast<Stream *>(handle);
  if (stream.gpu != currentGpu())
    misuse("a stream is used on another GPU than its own");
  return stream;
}

void Stream::add(Task task) {
  if (graph) {
    graph->push_back(std::move(task));
    return;
  }
  tasks.push_back(std::move(task));
  ++added;
}

void Stream::addWork(std::function<void()> work) {
  add([work = std::move(work)] {
    const GpuAccess access;
    work();
    return true;
  });
}

void Stream::launch(std::function<void()> kernel) {
  counts().directLaunches += graph ? 0 : 1;
  addWork([kernel = std::move(kernel)] {
    ++counts().kernelsRun;
    kernel();
  });
}

bool Stream::advance(int64_t position) {
  if (done >= position || isRunning)
    return done >= position;
  const GpuAccess access;
  isRunning = true;
  for (; done < position && tasks.front()(); ++done)
    tasks.pop_front();
  isRunning = false;
  return done >= position;
}

/// A Queue makes the stream of its kernels first.
static bool hasKernelsLeft() {
  return std::ranges::any_of(liveStreams(), [](const std::shared_ptr<Stream> &stream) {
    return stream->gpu == currentGpu() && stream->number == 0 && stream->done < stream->added;
  });
}

void finish(Stream &stream, int64_t position, std::unique_lock<std::mutex> &lock) {
  using namespace std::chrono_literals;
  if (stream.graph)
    misuse("the host waits for a stream that is being captured");
  const bool wasBusy = hasKernelsLeft();
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (!stream.advance(position)) {
    if (std::chrono::steady_clock::now() > deadline)
      misuse("the host waits, with no deadline, for a stream that is stuck");
    lock.unlock();
    std::this_thread::sleep_for(200us);
    lock.lock();
  }
  counts().stalls += wasBusy && !hasKernelsLeft() ? 1 : 0;
}

void finishGpu(std::unique_lock<std::mutex> &lock) {
  for (const std::shared_ptr<Stream> &stream : std::vector(liveStreams()))
    if (stream->gpu == currentGpu() && !stream->graph)
      finish(*stream, stream->added, lock);
}

std::unique_lock<std::mutex> lockForBlockingCall() {
  auto lock = lockMachine();
  if (machine().callsBlock)
    finishGpu(lock);
  return lock;
}

static Event &eventOf(cudaEvent_t handle) { return *reinterpret_cast<Event *>(handle); }

static Stream &notCaptured(cudaStream_t handle) {
  Stream &stream = Stream::of(handle);
  if (stream.graph)
    misuse("a capture holds an event, which this emulation lacks");
  return stream;
}

} // namespace shardc::test::emulated

using namespace shardc::test::emulated;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *made, unsigned) {
  const auto lock = lockMachine();
  const auto stream = std::make_shared<Stream>();
  stream->gpu = currentGpu();
  stream->number = static_cast<int>(std::ranges::count(liveStreams(), currentGpu(), &Stream::gpu));
  liveStreams().push_back(stream);
  *made = reinterpret_cast<cudaStream_t>(stream.get());
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  auto lock = lockMachine();
  Stream &stream = Stream::of(handle);
  finish(stream, stream.added, lock);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t handle) {
  auto lock = lockMachine();
  Stream &stream = Stream::of(handle);
  finish(stream, stream.added, lock);
  std::erase(liveStreams(), stream.shared_from_this());
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *made, unsigned) {
  *made = reinterpret_cast<cudaEvent_t>(new Event);
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const auto lock = lockMachine();
  delete &eventOf(event);
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle) {
  const auto lock = lockMachine();
  Stream &stream = notCaptured(handle);
  eventOf(event) = {.stream = stream.shared_from_this(), .position = stream.added};
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const auto lock = lockMachine();
  const auto &[stream, position] = eventOf(event);
  return !stream || stream->advance(position) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  auto lock = lockMachine();
  if (const auto &[stream, position] = eventOf(event); stream)
    finish(*stream, position, lock);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned) {
  const auto lock = lockMachine();
  Stream &stream = notCaptured(handle);
  const Event point = eventOf(event);
  if (point.stream && machine().removedWaits != std::pair(stream.number, point.stream->number))
    stream.add([point] { return point.stream->advance(point.position); });
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  const auto lock = lockMachine();
  notCaptured(stream).graph = std::make_unique<std::vector<Task>>();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *made) {
  const auto lock = lockMachine();
  *made = reinterpret_cast<cudaGraph_t>(new Graph(std::move(Stream::of(stream).graph)));
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *made, cudaGraph_t graph, unsigned long long) {
  *made = reinterpret_cast<cudaGraphExec_t>(new Graph(*reinterpret_cast<Graph *>(graph)));
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  const auto lock = lockMachine();
  ++(Stream::of(stream).number == 0 ? counts().graphLaunches : counts().graphLaunchesAhead);
  Stream::of(stream).addWork([tasks = *reinterpret_cast<Graph *>(graph)] {
    for (const Task &task : *tasks)
      task();
  });
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete reinterpret_cast<Graph *>(graph);
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
  delete reinterpret_cast<Graph *>(graph);
  return cudaSuccess;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
