#pragma once

#include "ir/support/mapped_pages.h"
#include "runtime/checkpoint/slice_map.h"

#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace shardc::runtime::checkpoint {

/// One saved tensor, to be read from front to back.
template <typename T> class TensorReader {
public:
  explicit TensorReader(llvm::ArrayRef<T> values) : values_(values), pages_(values) {}

  llvm::ArrayRef<T> read(int64_t first, int64_t count) {
    pages_.reached(values_.data() + first);
    return values_.slice(first, count);
  }
  T at(int64_t position) { return read(position, 1).front(); }

private:
  llvm::ArrayRef<T> values_;
  PageReleaser pages_;
};

/// Reads the weights, or one slot of optimizer state, of a parameter that is not hashed, across its
/// saved slices. It leaves out their changes.
struct SlotReader {
  const SliceMap &map;
  /// A reader for each of the map's slices.
  std::vector<TensorReader<float>> tensors;

  void copy(int64_t first, int64_t count, float *out);
};

/// The files of a committed checkpoint.
class Contents {
public:
  /// Checks the manifest, the plan, and the size of every other file.
  explicit Contents(std::string committedFolder);

  std::string folder;
  Manifest manifest;
  ir::Module plan;
  std::map<std::string, SliceMap> maps;

  /// Checks the file's content, unless that has been done.
  void check(const SavedFile &file, ProgressMeter &meter) const;

  /// `reader` and `slotReader` first verify the files that they read.
  template <typename T>
  TensorReader<T> reader(const SavedSlice &slice, const std::string &tensor,
                         ProgressMeter &meter) const {
    return TensorReader<T>(bytesOf(slice, tensor, meter).as<T>());
  }
  /// `state` is null for the weights.
  SlotReader slotReader(const std::string &parameter, const std::string *state,
                        ProgressMeter &meter) const;

private:
  using Tensors = std::map<std::string, Bytes>;

  Bytes bytesOf(const SavedSlice &slice, const std::string &tensor, ProgressMeter &meter) const;

  std::map<const SavedFile *, Bytes> mapped_;
  std::map<const SavedSlice *, const SavedFile *> files_;
  mutable std::mutex mutex_;
  mutable std::map<const SavedFile *, Tensors> checked_;
};

} // namespace shardc::runtime::checkpoint
