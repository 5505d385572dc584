#include "runtime/kernels/cuda/kernels/elementwise.cuh"
#include "runtime/kernels/cuda/kernels/rowwise.cuh"
#include "runtime/kernels/cuda/kernels/tile_arguments.h"

namespace shardc::runtime::cuda {

namespace {

/// A tile, as its block sees it.
struct Tile {
  const RunTiles &all;
  float *shared;
  int64_t first;
  int32_t examples;
  /// Whether the block has run no tile before.
  bool isFirst;

  /// Where the operand's part for this tile starts.
  template <typename T = float> __device__ T *startOf(const TileOperand &operand) const {
    void *memory = nullptr;
    if (operand.memory == TileMemory::None)
      return nullptr;
    if (operand.memory == TileMemory::Global)
      return static_cast<T *>(all.pointers[operand.pointer]) + operand.offset +
             first * operand.ofExample;
    if (operand.memory == TileMemory::Shared)
      memory = shared;
    else if (operand.memory == TileMemory::Spilled)
      memory = all.spilled + blockIdx.x * all.spilledFloats;
    else
      memory = all.sums + blockIdx.x * all.sumFloats;
    return static_cast<T *>(memory) + operand.offset;
  }
};

/// One element of a step's result, in each of its operands.
struct Element {
  float *out;
  std::array<const float *, kMostInputs> in;
};

} // namespace

/// Calls `use` for each element of so many examples, in one thread of the block.
template <typename Use>
static __device__ void forEachElement(const Tile &tile, const TileStep &step, int32_t examples,
                                      const Use &use) {
  float *const out = tile.startOf(step.out);
  std::array<const float *, kMostInputs> starts{};
#pragma unroll
  for (int input = 0; input < kMostInputs; ++input)
    starts[input] = tile.startOf(step.inputs[input]);
  for (auto index = static_cast<int32_t>(threadIdx.x); index < examples * step.items;
       index += static_cast<int32_t>(blockDim.x)) {
    const int32_t example = index / step.items;
    int32_t rest = index - example * step.items, to = example * step.out.ofExample;
    std::array<int32_t, kMostInputs> from{};
    for (int axis = 0; axis < step.rank; ++axis) {
      const int32_t outer = axis + 1 < step.rank ? rest / step.shape[axis] : 0;
      const int32_t position = rest - outer * step.shape[axis];
      rest = outer;
      to += position * step.out.strides[axis];
#pragma unroll
      for (int input = 0; input < kMostInputs; ++input)
        from[input] += position * step.inputs[input].strides[axis];
    }
    Element element{out + to, {}};
#pragma unroll
    for (int input = 0; input < kMostInputs; ++input)
      if (starts[input] != nullptr)
        element.in[input] = starts[input] + (from[input] + example * step.inputs[input].ofExample);
    use(element);
  }
}

static __device__ void mapTile(const Tile &tile, const TileStep &step) {
  const auto valueAt = [](const float *in) { return in == nullptr ? Pack<1>{} : load<1>(in); };
  forEachElement(tile, step, tile.examples, [&](const Element &element) {
    store<1>(element.out,
             applyChosen(formula::ElementwiseFormulas(), step.function, step.attributes,
                         valueAt(element.in[0]), valueAt(element.in[1]), valueAt(element.in[2])));
  });
}

static __device__ void sumTile(const Tile &tile, const TileStep &step) {
  const bool isOverBatch = step.work == TileWork::SumOverBatch;
  // The terms of one example follow those of the one before.
  const int32_t terms = isOverBatch ? step.terms * tile.examples : step.terms;
  const int64_t ofA = step.inputs[0].ofTerm, ofB = step.inputs[1].ofTerm;
  forEachElement(tile, step, isOverBatch ? 1 : tile.examples, [&](const Element &element) {
    const float *const a = element.in[0], *const b = element.in[1];
    float sum = 0;
#pragma unroll 4
    for (int32_t term = 0; term < terms; ++term)
      sum = fmaf(a[term * ofA], b == nullptr ? 1 : b[term * ofB], sum);
    *element.out = isOverBatch && !tile.isFirst ? *element.out + sum : sum;
  });
}

static __device__ void gatherTile(const Tile &tile, const TileStep &step) {
  const RowChoice choice{nullptr, tile.all.keys, tile.all.lists + step.function};
  const float *const table = tile.startOf(step.inputs[0]);
  float *const out = tile.startOf(step.out);
  for (auto index = static_cast<int32_t>(threadIdx.x);
       index < tile.examples * step.items * step.terms; index += static_cast<int32_t>(blockDim.x)) {
    const int32_t item = index / step.terms;
    const int64_t row = rowOf(choice, tile.first * step.items + item);
    out[index] = row < 0 ? 0 : table[row * step.inputs[0].ofTerm + (index - item * step.terms)];
  }
}

static __device__ void mapRowsOfTile(const Tile &tile, const TileStep &step) {
  const MapRows map{static_cast<RowFunction>(step.function),
                    tile.startOf(step.inputs[0]),
                    tile.startOf(step.inputs[1]),
                    tile.startOf<int64_t>(step.inputs[2]),
                    tile.startOf(step.out),
                    int64_t{tile.examples} * step.items,
                    step.terms,
                    step.attributes[0]};
  for (int64_t row = threadIdx.x / kWarp; row < map.rows; row += blockDim.x / kWarp)
    mapRow(map, row);
}

static __global__ void runTiles(const __grid_constant__ RunTiles all) {
  __shared__ std::array<float, kTileFloats> shared;
  const int64_t start = blockIdx.x * all.examplesOfATile;
  for (int64_t first = start; first < all.examples; first += all.blocks * all.examplesOfATile) {
    const Tile tile{all, shared.data(), first,
                    static_cast<int32_t>(std::min(all.examplesOfATile, all.examples - first)),
                    first == start};
    for (int64_t index = 0; index < all.stepCount; ++index) {
      const TileStep &step = all.steps[index];
      if (step.work == TileWork::Map)
        mapTile(tile, step);
      else if (step.work == TileWork::Gather)
        gatherTile(tile, step);
      else if (step.work == TileWork::Rows)
        mapRowsOfTile(tile, step);
      else
        sumTile(tile, step);
      __syncthreads();
    }
  }
}

cudaError_t launch(const RunTiles &arguments, cudaStream_t stream) {
  return launchOver(runTiles, arguments, arguments.blocks * kBlock, stream);
}

} // namespace shardc::runtime::cuda
