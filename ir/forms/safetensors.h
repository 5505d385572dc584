#pragma once

#include "ir/core/module.h"
#include "ir/forms/checksum.h"
#include "ir/support/files.h"

#include <llvm/ADT/ArrayRef.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace shardc::ir {

struct TensorInfo {
  std::string name;
  std::string dtype; ///< As the format spells it: "F32", "U64".
  Ints shape;
};

struct StoredTensor : TensorInfo {
  /// Aligned for its elements: a slice of the file, or a copy if the file does not align it.
  Bytes data;
};

/// The tensors in name order.
std::vector<StoredTensor> parseSafetensors(const Bytes &content, const std::string &file);
std::vector<StoredTensor> readSafetensors(const std::string &file);

/// Writes a file in bounded memory. The file appears whole, on commit, or not at all.
class SafetensorsWriter {
public:
  /// List tensors with wider elements first, so that readers find each one aligned.
  SafetensorsWriter(const std::string &path, IfExists ifExists, llvm::ArrayRef<TensorInfo> tensors,
                    const std::map<std::string, std::string> &metadata = {});

  /// Takes the tensors' data, end to end in the order listed, in parts of any size.
  void write(std::string_view bytes);
  template <typename T> void writeValues(llvm::ArrayRef<T> values) {
    write({reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T)});
  }
  FileDigest commit();

private:
  void emit(std::string_view bytes);

  OutputFile file_;
  RunningChecksum checksum_;
  std::string pending_;
  int64_t size_ = 0, expectedSize_ = 0;
};

/// Replaces the parameters' initial values, by name. Warns once about those that the file lacks.
/// A hashed table takes NAME.ids and NAME.rows, or a plain tensor whose row i has the id i.
/// The file may also hold the `unread` names, which the model's file declares to no effect.
void loadWeights(Module &module, const std::string &safetensorsFile, const Strings &unread = {});

} // namespace shardc::ir
