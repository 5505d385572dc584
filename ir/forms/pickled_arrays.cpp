#include "ir/forms/pickled_arrays.h"

#include "ir/forms/text_spelling.h"
#include "ir/support/error.h"

#include <llvm/Support/JSON.h>

namespace shardc::ir {

/// The opcodes of protocol 4, under the names that Python's `pickle` gives them.
namespace pickle {

static constexpr char kProto = '\x80', kStop = '.', kMark = '(', kGlobal = 'c', kReduce = 'R',
                      kBuild = 'b', kTuple = 't', kEmptyDict = '}', kSetItem = 's', kNone = 'N',
                      kNewTrue = '\x88', kNewFalse = '\x89', kLong1 = '\x8a', kBinUnicode8 = '\x8d',
                      kBinBytes8 = '\x8e';

static std::string littleEndian(int64_t value) {
  return {reinterpret_cast<const char *>(&value), sizeof(value)};
}

static std::string integer(int64_t value) {
  return std::string{kLong1, sizeof(value)} + littleEndian(value);
}

static std::string unicode(const std::string &value) {
  return kBinUnicode8 + littleEndian(std::ssize(value)) + value;
}

static std::string global(const char *module, const char *name) {
  return fmt::format("{}{}\n{}\n", kGlobal, module, name);
}

static std::string tuple(const std::string &items) { return kMark + items + kTuple; }

/// What `numpy.dtype("<f4")` reduces to.
static std::string float32() {
  return global("numpy", "dtype") + tuple(unicode("f4") + kNewFalse + kNewTrue) + kReduce +
         tuple(integer(3) + unicode("<") + kNone + kNone + kNone + integer(-1) + integer(-1) +
               integer(0)) +
         kBuild;
}

/// NumPy 2 has moved this function, but keeps its old name for pickles.
static std::string emptyArray() {
  return global("numpy.core.multiarray", "_reconstruct") +
         tuple(global("numpy", "ndarray") + tuple(integer(0)) + kBinBytes8 + littleEndian(1) +
               'b') +
         kReduce;
}

} // namespace pickle

PickledArraysWriter::PickledArraysWriter(const std::string &path, IfExists ifExists)
    : path_(path), file_(path, ifExists) {
  file_.write(std::string{pickle::kProto, 4, pickle::kEmptyDict});
}

void PickledArraysWriter::begin(const std::string &name, const Ints &shape) {
  if (!llvm::json::isUTF8(name))
    throw badInput(path_, "a pickle cannot hold an array named {}", text::quote(name))
        .fix("rename that parameter in the model");
  endArray();
  isInArray_ = true;
  valuesDue_ = 1;
  std::string sizes;
  for (const int64_t size : shape) {
    sizes += pickle::integer(size);
    valuesDue_ *= size;
  }
  // An array's state is (version, shape, dtype, whether in Fortran's order, bytes).
  file_.write(pickle::unicode(name) + pickle::emptyArray() + pickle::kMark + pickle::integer(1) +
              pickle::tuple(sizes) + pickle::float32() + pickle::kNewFalse + pickle::kBinBytes8 +
              pickle::littleEndian(valuesDue_ * int64_t{sizeof(float)}));
}

void PickledArraysWriter::write(llvm::ArrayRef<float> values) {
  valuesDue_ -= std::ssize(values);
  file_.write({reinterpret_cast<const char *>(values.data()), values.size() * sizeof(float)});
}

void PickledArraysWriter::endArray() {
  if (valuesDue_ != 0)
    throw internalError("a pickled array's shape and values differ by {}", valuesDue_);
  if (isInArray_)
    file_.write(std::string{pickle::kTuple, pickle::kBuild, pickle::kSetItem});
  isInArray_ = false;
}

void PickledArraysWriter::commit() {
  endArray();
  file_.write(std::string{pickle::kStop});
  file_.commit();
}

} // namespace shardc::ir
