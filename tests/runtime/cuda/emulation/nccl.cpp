// Ranks are threads. As with a communicator that does not block, a call reaches its stream only
// once its caller has polled, and then holds the stream until all ranks' streams have come to it.
// The calls of a group hold it together.
#include "tests/runtime/cuda/emulation/memory.h"
#include "tests/runtime/cuda/emulation/streams.h"

#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

namespace shardc::test::emulated {
namespace {

enum class CallKind : uint8_t { SumFloats, SumIntegers, Gather, Broadcast };

/// One rank's side of a call.
struct Part {
  CallKind kind;
  const void *from;
  void *to;
  size_t bytes;
  /// The part whose `from` is broadcast.
  int root = 0;
  std::shared_ptr<Stream> stream;
  int64_t position = 0;
  std::shared_ptr<bool> isAborted;
};

/// As in a ring, each slice's sum starts at another rank. `ring` stands for the topology.
template <typename T> void sumParts(const std::map<int, Part> &parts, size_t ring) {
  std::vector<T> sum(parts.begin()->second.bytes / sizeof(T));
  const size_t ranks = parts.size();
  for (size_t index = 0; index < sum.size(); ++index)
    for (size_t hop = 0; hop < ranks; ++hop) {
      const auto rank = static_cast<int>((ring + index * ranks / sum.size() + hop) % ranks);
      sum[index] += static_cast<const T *>(parts.at(rank).from)[index];
    }
  for (const auto &[rank, part] : parts)
    std::memcpy(part.to, sum.data(), part.bytes);
}

struct Meeting {
  size_t expected = 0, ring = 0;
  /// By rank; or, between two, the sender's and then the receiver's.
  std::map<int, Part> parts;
  bool isDone = false;

  bool tryToHold() {
    const auto hasCome = [](const auto &entry) {
      return !*entry.second.isAborted && entry.second.stream->advance(entry.second.position);
    };
    // Advancing another stream may hold this very meeting.
    if (!isDone && parts.size() == expected && std::ranges::all_of(parts, hasCome) && !isDone) {
      hold();
      isDone = true;
    }
    return isDone;
  }

  void hold() const {
    const Part &first = parts.begin()->second;
    for (const auto &[rank, part] : parts)
      if (part.kind != first.kind || part.bytes != first.bytes || part.root != first.root)
        misuse("ranks disagree about an NCCL call");
    if (first.kind == CallKind::SumFloats)
      sumParts<float>(parts, ring);
    else if (first.kind == CallKind::SumIntegers)
      sumParts<int64_t>(parts, ring);
    else
      copyParts();
  }

  void copyParts() const {
    for (const auto &[rank, part] : parts)
      for (const auto &[source, other] : parts)
        if (part.kind == CallKind::Gather)
          std::memmove(static_cast<std::byte *>(part.to) + source * part.bytes, other.from,
                       part.bytes);
        else if (source == part.root && part.to != nullptr)
          std::memmove(part.to, other.from, part.bytes);
  }
};

/// The sender and the receiver; both are -1 for all ranks together.
using Route = std::pair<int, int>;
constexpr Route kEveryone{-1, -1};

struct Clique {
  size_t number = 0;
  std::vector<int> gpus;
  ncclResult_t error = ncclSuccess;
  std::map<std::pair<Route, int64_t>, std::shared_ptr<Meeting>> openMeetings;
};

struct Communicator {
  /// NCCL starts a thread for a call, which takes a while.
  static constexpr int kPollsOfACall = 5;

  std::shared_ptr<Clique> clique;
  int rank, size;
  int64_t calls = 0;
  /// A rank that sends to itself is on both sides of that route.
  std::map<std::pair<Route, int>, int64_t> callsBySide;
  std::vector<std::pair<Route, Part>> inProgress;
  int polls = 0;
  std::shared_ptr<bool> isAborted = std::make_shared<bool>();

  std::shared_ptr<Meeting> join(Route route, Part part) {
    const int end = part.to == nullptr ? 0 : 1, side = route == kEveryone ? rank : end;
    const auto key = std::pair(route, callsBySide[{route, side}]++);
    auto meeting = clique->openMeetings.try_emplace(key, std::make_shared<Meeting>()).first->second;
    meeting->expected = route == kEveryone ? size : 2;
    meeting->ring = clique->number;
    part.position = part.stream->added;
    part.isAborted = isAborted;
    meeting->parts.emplace(side, std::move(part));
    if (meeting->parts.size() == meeting->expected)
      clique->openMeetings.erase(key);
    return meeting;
  }

  void enqueue() {
    const std::shared_ptr<Stream> stream = inProgress.front().second.stream;
    std::vector<std::shared_ptr<Meeting>> meetings;
    for (auto &[route, part] : std::exchange(inProgress, {})) {
      if (part.stream != stream)
        misuse("a group has several streams, which this emulation lacks");
      meetings.push_back(join(route, std::move(part)));
    }
    stream->add([meetings, clique = clique, isAborted = isAborted] {
      const auto isOver = [&](const std::shared_ptr<Meeting> &meeting) {
        return meeting->isDone || (clique->error == ncclSuccess && meeting->tryToHold());
      };
      return *isAborted || std::ranges::count_if(meetings, isOver) == std::ssize(meetings);
    });
  }

  ncclResult_t poll() {
    if (clique->error != ncclSuccess)
      return clique->error;
    if (std::ssize(clique->gpus) < size || (!inProgress.empty() && ++polls < kPollsOfACall))
      return ncclInProgress;
    if (!inProgress.empty())
      enqueue();
    polls = 0;
    return ncclSuccess;
  }
};

Communicator &communicatorOf(ncclComm_t handle) {
  if (handle == nullptr)
    misuse("a communicator is used after its end");
  return *reinterpret_cast<Communicator *>(handle);
}

void freeCommunicator(Communicator *communicator) {
  --counts().communicators;
  delete communicator;
}

/// What a thread's calls leave to the end of its outermost group.
struct Group {
  int depth = 0;
  ncclResult_t error = ncclSuccess;
  Communicator *user = nullptr;
  std::vector<Communicator *> aborted;
};

Group &group() {
  thread_local Group own;
  return own;
}

ncclResult_t call(ncclComm_t handle, Route route, Part part, cudaStream_t stream) {
  const auto lock = lockMachine();
  Communicator &self = communicatorOf(handle);
  const bool isInGroup = group().depth > 0;
  if (std::ssize(self.clique->gpus) < self.size ||
      (!self.inProgress.empty() && group().user != &self))
    misuse("a communicator is used while it is still in progress");
  if (part.from != nullptr)
    expectOnGpu(part.from, part.bytes, "what NCCL sends");
  if (part.to != nullptr)
    expectOnGpu(part.to, part.bytes * (part.kind == CallKind::Gather ? self.size : 1),
                "what NCCL receives");
  const int64_t number = self.calls++;
  if (number == machine().callsBeforeLinksBreak)
    self.clique->error = ncclSystemError;
  if (number == machine().callsBeforeRefusal) {
    if (isInGroup)
      group().error = ncclInvalidArgument;
    return ncclInvalidArgument;
  }
  part.stream = Stream::of(stream).shared_from_this();
  self.inProgress.emplace_back(route, std::move(part));
  if (!isInGroup)
    return ncclInProgress;
  group().user = &self;
  return ncclSuccess;
}

size_t bytesOf(size_t count, ncclDataType_t type) {
  static const std::map<ncclDataType_t, size_t> sizes{
      {ncclInt8, 1}, {ncclFloat32, 4}, {ncclInt64, 8}};
  return count * sizes.at(type);
}

std::map<std::string, std::shared_ptr<Clique>> &cliquesById() {
  static std::map<std::string, std::shared_ptr<Clique>> cliques;
  return cliques;
}

} // namespace
} // namespace shardc::test::emulated

using namespace shardc::test::emulated;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char *ncclGetErrorString(ncclResult_t status) {
  return status == ncclInvalidUsage ? "invalid usage" : "unhandled system error";
}
const char *ncclGetLastError(ncclComm_t) { return "emulated"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
  const auto lock = lockMachine();
  // At the end, so that an id that is cut at its first zero byte is unknown.
  *id = {};
  const size_t number = cliquesById().size() + 1;
  std::memcpy(std::end(id->internal) - sizeof number, &number, sizeof number);
  cliquesById()[{id->internal, sizeof id->internal}] =
      std::make_shared<Clique>(Clique{.number = number});
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *made, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config) {
  const auto lock = lockMachine();
  const auto found = cliquesById().find({id.internal, sizeof id.internal});
  if (config->blocking != 0 || found == cliquesById().end())
    return ncclInvalidArgument;
  Clique &clique = *found->second;
  if (std::ranges::count(clique.gpus, currentGpu()) > 0)
    clique.error = ncclInvalidUsage;
  clique.gpus.push_back(currentGpu());
  ++counts().communicators;
  *made = reinterpret_cast<ncclComm_t>(
      new Communicator{.clique = found->second, .rank = rank, .size = size});
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t handle, ncclResult_t *status) {
  const auto lock = lockMachine();
  *status = communicatorOf(handle).poll();
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t) { return ncclInProgress; }

ncclResult_t ncclCommDestroy(ncclComm_t handle) {
  const auto lock = lockMachine();
  freeCommunicator(&communicatorOf(handle));
  return ncclSuccess;
}

// Peers hear nothing of it, as may happen on one machine.
ncclResult_t ncclCommAbort(ncclComm_t handle) {
  const auto lock = lockMachine();
  Communicator &self = communicatorOf(handle);
  *self.isAborted = true;
  if (group().depth > 0)
    group().aborted.push_back(&self);
  else
    freeCommunicator(&self);
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  ++group().depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  const auto lock = lockMachine();
  if (group().depth == 0)
    return ncclInvalidUsage;
  if (--group().depth > 0)
    return ncclSuccess;
  const Group ended = std::exchange(group(), {});
  if (ended.error != ncclSuccess && ended.user != nullptr)
    ended.user->inProgress.clear();
  std::ranges::for_each(ended.aborted, freeCommunicator);
  return ended.error == ncclSuccess && ended.user != nullptr ? ncclInProgress : ended.error;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t handle, cudaStream_t stream) {
  if (operation != ncclSum)
    return ncclInvalidArgument;
  const CallKind kind = type == ncclFloat32 ? CallKind::SumFloats : CallKind::SumIntegers;
  return call(handle, kEveryone, {kind, from, to, bytesOf(count, type)}, stream);
}

ncclResult_t ncclAllGather(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclComm_t handle, cudaStream_t stream) {
  return call(handle, kEveryone, {CallKind::Gather, from, to, bytesOf(count, type)}, stream);
}

ncclResult_t ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t handle, cudaStream_t stream) {
  return call(handle, kEveryone, {CallKind::Broadcast, from, to, bytesOf(count, type), root},
              stream);
}

ncclResult_t ncclSend(const void *from, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t handle, cudaStream_t stream) {
  const int rank = communicatorOf(handle).rank;
  return call(handle, {rank, peer}, {CallKind::Broadcast, from, nullptr, bytesOf(count, type)},
              stream);
}

ncclResult_t ncclRecv(void *to, size_t count, ncclDataType_t type, int peer, ncclComm_t handle,
                      cudaStream_t stream) {
  const int rank = communicatorOf(handle).rank;
  return call(handle, {peer, rank}, {CallKind::Broadcast, nullptr, to, bytesOf(count, type)},
              stream);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
