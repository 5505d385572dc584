#include "tools/driver/shared_values.h"

#include "ir/support/error.h"

#include <map>

namespace shardc::tools {

namespace {

class ValueSharer {
public:
  ValueSharer() { add(InheritedFile::inMemory(), "the initial values"); }

  void share(Bytes &bytes) {
    const std::string_view view = bytes.view();
    const std::optional<MappedFile> mapping = mappedFileAt(view.data());
    ValueDirectory::Extent extent{.file = mapping ? fileOf(*mapping) : kInMemory,
                                  .size = view.size()};
    if (extent.file == kInMemory) {
      extent.offset = shared_.files[kInMemory].append(view);
      bytes = {};
    } else {
      extent.offset = view.data() - mapping->bytes.data();
    }
    shared_.directory.extents.push_back(extent);
  }

  SharedValues take() { return std::move(shared_); }

private:
  static constexpr size_t kInMemory = 0;

  size_t add(InheritedFile file, const std::string &path) {
    shared_.directory.files.emplace_back(file.descriptor(), path);
    shared_.files.push_back(std::move(file));
    return shared_.files.size() - 1;
  }

  size_t fileOf(const MappedFile &mapping) {
    // Paddle may save a file for each of thousands of parameters, and descriptors are limited. So
    // beyond a few files, only large ones get a descriptor.
    constexpr size_t kFewFiles = 32, kLargeFile = size_t{16} << 20;
    const auto [entry, isNew] = indices_.try_emplace(mapping.id, kInMemory);
    if (isNew && (shared_.files.size() < kFewFiles || mapping.bytes.size() >= kLargeFile))
      if (std::optional<InheritedFile> file = InheritedFile::behind(mapping))
        entry->second = add(std::move(*file), mapping.path);
    return entry->second;
  }

  SharedValues shared_;
  std::map<llvm::sys::fs::UniqueID, size_t> indices_;
};

} // namespace

SharedValues shareInitialValues(ir::Module &plan) {
  ValueSharer sharer;
  for (ir::Parameter &parameter : plan.parameters)
    for (Bytes *bytes : {&parameter.initial, &parameter.initialIds})
      sharer.share(*bytes);
  return sharer.take();
}

void attachInitialValues(ir::Module &plan, const ValueDirectory &directory) {
  std::vector<Bytes> contents;
  contents.reserve(directory.files.size());
  for (const auto &[descriptor, path] : directory.files)
    contents.push_back(mapInheritedFile(descriptor, path));
  size_t next = 0;
  for (ir::Parameter &parameter : plan.parameters)
    for (Bytes *bytes : {&parameter.initial, &parameter.initialIds}) {
      const auto [file, offset, size] = directory.extents.at(next++);
      if (size == 0)
        continue;
      if (offset + size > contents[file].size())
        throw failure(directory.files[file].second,
                      "this file was cut short while shardc was using it")
            .fix("put it back as it was, and run the command again");
      *bytes = contents[file].slice(offset, size);
    }
}

} // namespace shardc::tools
