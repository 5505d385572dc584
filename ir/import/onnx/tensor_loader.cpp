#include "ir/import/onnx/tensor_loader.h"

#include "ir/forms/alignment.h"
#include "ir/support/error.h"
#include "ir/support/files.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <filesystem>

namespace shardc::ir::onnx {

constexpr const char *kExportWeightsAgain = "export the model again";

/// 0 for a type that shardc does not compute with.
static size_t elementSize(ElementType type) {
  switch (type) {
  case ElementType::Float32:
    return 4;
  case ElementType::Float64:
    return 8;
  case ElementType::Bool:
    return 1;
  default:
    return static_cast<size_t>(bitsOf(type) / 8);
  }
}

template <typename From, typename To> static Bytes convertedData(const Bytes &data) {
  return Bytes::own(std::vector<To>(data.as<From>().begin(), data.as<From>().end()));
}

static Bytes asFloat32OrInt64(const Bytes &data, ElementType type) {
  switch (type) {
  case ElementType::Bool:
  case ElementType::Uint8:
    return convertedData<uint8_t, int64_t>(data);
  case ElementType::Int8:
    return convertedData<int8_t, int64_t>(data);
  case ElementType::Uint16:
    return convertedData<uint16_t, int64_t>(data);
  case ElementType::Int16:
    return convertedData<int16_t, int64_t>(data);
  case ElementType::Uint32:
    return convertedData<uint32_t, int64_t>(data);
  case ElementType::Int32:
    return convertedData<int32_t, int64_t>(data);
  case ElementType::Float64:
    return convertedData<double, float>(data);
  default:
    return data;
  }
}

Literal TensorLoader::load(const Tensor &tensor, const std::string &what) {
  const size_t size = elementSize(tensor.type);
  if (size == 0)
    throw badInput(modelFile_, "{} is {}, and shardc computes with float32, int32 and int64 only",
                   what, toString(tensor.type))
        .fix("convert it, with model.float() in PyTorch, and export the model again");

  const bool isFloat = isFloatingPoint(tensor.type);
  const Shape shape(tensor.dims.begin(), tensor.dims.end());
  const bool isEmptyList = !isFloat && tensor.dims == Ints{0};
  if (const auto problem = shapeProblem(shape); problem && !isEmptyList)
    throw badInput(modelFile_, "{} cannot have the shape {}: {}", what, ir::toString(shape),
                   *problem)
        .fix("correct its size in the model, and export that again");

  const size_t expected = static_cast<size_t>(staticProduct(shape)) * size;
  Bytes data = tensor.external ? externalData(*tensor.external, expected, what) : tensor.data;
  if (data.size() != expected)
    throw badInput(modelFile_, "{} has {} bytes of values, but {} {} needs {}", what, data.size(),
                   toString(tensor.type), ir::toString(shape), expected)
        .fix(kExportWeightsAgain);
  return {.type = isFloat ? Type::f32(shape) : Type::i64(shape),
          .data = asFloat32OrInt64(aligned(data, size), tensor.type)};
}

Bytes TensorLoader::externalData(const Metadata &entries, size_t expectedSize,
                                 const std::string &what) {
  const auto number = [&](std::string_view key, size_t fallback) {
    const auto found = entries.find(key);
    if (found != entries.end() && llvm::StringRef(found->second).getAsInteger(10, fallback))
      throw badInput(modelFile_, "{} has the {} '{}', which is no size", what, key, found->second)
          .fix(kExportWeightsAgain);
    return fallback;
  };
  const auto location = entries.find("location");
  if (location == entries.end())
    throw badInput(modelFile_, "{} is stored in another file, but names none", what)
        .fix(kExportWeightsAgain);

  const Bytes &file = externalFile(location->second, what);
  const size_t offset = number("offset", 0), length = number("length", expectedSize);
  if (offset > file.size() || length > file.size() - offset)
    throw badInput(modelFile_, "{} needs {} bytes from offset {} of '{}', which has only {}", what,
                   length, offset, location->second, file.size())
        .fix("copy that file again, from the same export as the model");
  return file.slice(offset, length);
}

const Bytes &TensorLoader::externalFile(const std::string &location, const std::string &what) {
  namespace fs = std::filesystem;
  if (const auto found = files_.find(location); found != files_.end())
    return found->second;

  // Links are resolved first, so that none leads out of the folder either.
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(modelFile_, error).parent_path(), error);
  const fs::path path = fs::weakly_canonical(folder / location, error);
  const bool isInside = std::ranges::mismatch(folder, path).in1 == folder.end();
  if (fs::path(location).is_absolute() || (!error && !isInside))
    throw badInput(modelFile_,
                   "{} is stored in '{}', but only paths within the model's folder "
                   "are followed",
                   what, location)
        .fix("save the model with its data file, not a link to one, beside it");
  if (!fs::is_regular_file(path, error))
    throw badInput(modelFile_, "{} is stored in '{}', which is missing", what, location)
        .fix("put that file, which the exporter wrote, beside the model");
  return files_[location] = readFile(path.string());
}

} // namespace shardc::ir::onnx
