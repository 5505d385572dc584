// Times the matrix multiplications of a dense network's training step, and nothing else.
#include "runtime/simd/matmul.h"
#include "tools/benchmark/arguments.h"

#include <chrono>
#include <cmath>
#include <memory>
#include <vector>

using namespace shardc;
using namespace shardc::runtime;
using namespace shardc::tools;

namespace {

/// Starts on a cache line, as the executor's tensors do.
class Buffer {
public:
  Buffer(int64_t rows, int64_t columns)
      : storage_(rows * columns + kCacheLine / sizeof(float)), columns_(columns) {
    for (size_t index = 0; index < storage_.size(); ++index)
      storage_[index] = 0.1F * std::sin(static_cast<float>(index * index % 65521));
  }

  float *data() {
    void *start = storage_.data();
    size_t space = storage_.size() * sizeof(float);
    return static_cast<float *>(std::align(kCacheLine, sizeof(float), start, space));
  }
  simd::MatmulTarget target() { return {.data = data(), .stride = columns_}; }
  int64_t columns() const { return columns_; }
  simd::Matrix plain() { return {.data = data(), .stride = columns_}; }
  simd::Matrix transposed() { return {.data = data(), .stride = columns_, .transposed = true}; }

private:
  static constexpr size_t kCacheLine = 64;

  std::vector<float> storage_;
  int64_t columns_;
};

/// Each matmul reads what the one before it wrote, so the caches are as warm as they can be in
/// training. Weights are stored as PyTorch's are, a row for each output.
class Network {
public:
  Network(int64_t batch, const std::vector<int64_t> &widths) : batch_(batch) {
    for (const int64_t width : widths) {
      if (!values_.empty()) {
        weights_.emplace_back(width, values_.back().columns());
        weightGradients_.emplace_back(width, values_.back().columns());
      }
      values_.emplace_back(batch, width);
      gradients_.emplace_back(batch, width);
    }
  }

  void step() {
    for (size_t layer = 0; layer < weights_.size(); ++layer) {
      const int64_t in = values_[layer].columns(), out = values_[layer + 1].columns();
      simd::multiply(values_[layer].plain(), weights_[layer].transposed(),
                     values_[layer + 1].target(), {.rows = batch_, .columns = out, .depth = in});
    }
    for (size_t layer = weights_.size(); layer-- > 0;) {
      const int64_t in = values_[layer].columns(), out = values_[layer + 1].columns();
      simd::multiply(gradients_[layer + 1].transposed(), values_[layer].plain(),
                     weightGradients_[layer].target(),
                     {.rows = out, .columns = in, .depth = batch_});
      // The first layer's input gradient is needed too: it is the embedding table's.
      simd::multiply(gradients_[layer + 1].plain(), weights_[layer].plain(),
                     gradients_[layer].target(), {.rows = batch_, .columns = in, .depth = out});
    }
  }

private:
  int64_t batch_;
  std::vector<Buffer> values_, gradients_, weights_, weightGradients_;
};

} // namespace

static double secondsFor(Network &network, int64_t steps) {
  network.step(); // Touches all buffers.
  const auto start = std::chrono::steady_clock::now();
  for (int64_t step = 0; step < steps; ++step)
    network.step();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

int main(int argc, char **argv) {
  try {
    if (argc < 5)
      throw badInput("matmul_ceiling", "expected STEPS BATCH and two or more widths")
          .fix("run `matmul_ceiling 200 512 273 400 400 400 1`");
    const int64_t steps = positiveArgument(argv[1]), batch = positiveArgument(argv[2]);
    std::vector<int64_t> widths;
    for (int index = 3; index < argc; ++index)
      widths.push_back(positiveArgument(argv[index]));
    Network network(batch, widths);
    const double rate = static_cast<double>(steps * batch) / secondsFor(network, steps);
    fmt::print("{{\"examples_per_second\": {}, \"kernel\": \"{}\"}}\n", rate,
               simd::instructionSet());
    return 0;
  } catch (const Error &error) {
    fmt::print(stderr, "{}\n", error.what());
    return error.exitStatus();
  }
}
