#include "tests/runtime/cuda/conformance/matmuls.h"

#include "runtime/kernels/cuda/support/queue.h"

#include <random>

namespace shardc::test {

HostProduct HostProduct::ofWholeNumbers(const runtime::cuda::MatmulShape &shape, bool hasBias) {
  std::minstd_rand random(shape.depth);
  const auto draw = [&](int64_t count) {
    std::vector<float> values(count);
    std::ranges::generate(values, [&] { return static_cast<float>(random() % 7) - 3; });
    return values;
  };
  return {.shape = shape,
          .a = draw(shape.batches * shape.rows * shape.depth),
          .b = draw(shape.batches * shape.depth * shape.columns),
          .bias = draw(hasBias ? shape.columns : 0)};
}

std::vector<float> HostProduct::byLoops() const {
  const auto [batches, rows, columns, depth, flipA, flipB, isBf16] = shape;
  const int64_t stepInA = flipA != 0 ? rows : 1, stepInB = flipB != 0 ? 1 : columns;
  std::vector<float> out(batches * rows * columns);
  for (int64_t index = 0; index < std::ssize(out); ++index) {
    const int64_t batch = index / columns / rows, row = index / columns % rows;
    const int64_t column = index % columns;
    const float *left = &a[batch * rows * depth + (flipA != 0 ? row : row * depth)];
    const float *right = &b[batch * depth * columns + (flipB != 0 ? column * depth : column)];
    float sum = bias.empty() ? 0 : bias[column];
    for (int64_t k = 0; k < depth; ++k)
      sum += left[k * stepInA] * right[k * stepInB];
    out[index] = sum;
  }
  return out;
}

std::vector<float> HostProduct::onGpu() const {
  runtime::cuda::Queue queue(tf32);
  std::vector<runtime::Allocation> memory;
  const auto upload = [&](const std::vector<float> &values, int64_t offset = 0) {
    memory.push_back(queue.allocate((offset + values.size()) * sizeof(float)));
    float *start = reinterpret_cast<float *>(memory.back().get()) + offset;
    queue.copyUnstaged(start, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice);
    return start;
  };
  std::vector<float> out(shape.batches * shape.rows * shape.columns, -1);
  const runtime::cuda::Matmul matmul{.shape = shape,
                                     .a = upload(a),
                                     .b = upload(b),
                                     .out = upload(out),
                                     .bias = bias.empty() ? nullptr : upload(bias, biasOffset)};
  queue.add(matmul);
  queue.startDownload(out.data(), matmul.out, out.size() * sizeof(float));
  queue.finishDownloads();
  return out;
}

} // namespace shardc::test
