#include "runtime/kernels/cuda/support/launcher.h"

namespace shardc::runtime::cuda {

static_assert(std::has_unique_object_representations_v<Matmul>);

void Launcher::launchEach(llvm::ArrayRef<Command> commands) {
  for (const Command &command : commands)
    std::visit(
        [&]<typename Arguments>(const Arguments &arguments) {
          if constexpr (std::is_same_v<Arguments, Matmul>)
            blas_.multiply(arguments, stream_.get());
          else
            check(cuda::launch(arguments, stream_.get()), "launching a kernel");
        },
        command);
}

Owned<cudaGraphExec_t> Launcher::capture(llvm::ArrayRef<Command> commands) {
  // Choosing an algorithm may call what a capture forbids.
  for (const Command &command : commands)
    if (const auto *matmul = std::get_if<Matmul>(&command))
      blas_.prepare(*matmul);
  check(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal),
        "cudaStreamBeginCapture");
  cudaGraph_t captured = nullptr;
  try {
    launchEach(commands);
  } catch (...) {
    // The error that is on its way says more than this status would.
    if (cudaStreamEndCapture(stream_.get(), &captured) == cudaSuccess)
      Release()(captured);
    throw;
  }
  check(cudaStreamEndCapture(stream_.get(), &captured), "cudaStreamEndCapture");
  const Owned<cudaGraph_t> graph(captured);
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph.get(), 0), "cudaGraphInstantiate");
  return Owned<cudaGraphExec_t>(executable);
}

bool Launcher::isRepeat() {
  if (seen_.size() == kMostSeen)
    seen_.clear();
  return !seen_.insert(std::hash<std::string>()(key_)).second;
}

void Launcher::launch(llvm::ArrayRef<Command> commands) {
  if (commands.size() < 2) {
    launchEach(commands);
    return;
  }
  key_.clear();
  for (const Command &command : commands) {
    key_ += static_cast<char>(command.index());
    std::visit(
        [&](const auto &arguments) {
          key_.append(reinterpret_cast<const char *>(&arguments), sizeof arguments);
        },
        command);
  }
  auto graph = graphs_.find(key_);
  if (graph == graphs_.end() && !isFull() && isRepeat())
    graph = graphs_.emplace(key_, capture(commands)).first;
  if (graph == graphs_.end())
    launchEach(commands);
  else
    check(cudaGraphLaunch(graph->second.get(), stream_.get()), "cudaGraphLaunch");
}

} // namespace shardc::runtime::cuda
