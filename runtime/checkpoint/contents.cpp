#include "runtime/checkpoint/contents.h"

#include "ir/forms/binary_form.h"
#include "ir/forms/damage.h"
#include "ir/forms/safetensors.h"
#include "runtime/checkpoint/folders.h"

#include <algorithm>

namespace shardc::runtime::checkpoint {

static constexpr const char *kRestoreIt =
    "restore it from a copy, or move each checkpoint that has this file out of the run's folder to "
    "fall back on an earlier one";

void SlotReader::copy(int64_t first, int64_t count, float *out) {
  for (const int64_t end = first + count; first < end;) {
    const SliceMap::Run run = map.runFrom(first);
    const int64_t length = std::min(run.length, end - first);
    out = std::ranges::copy(tensors[run.slice].read(run.offset, length), out).out;
    first += length;
  }
}

static Bytes mapWhole(const std::string &path, const ir::FileDigest &digest) {
  Bytes content;
  try {
    content = readFile(path);
  } catch (const Error &error) {
    throw error.fix(kRestoreIt);
  }
  if (const int64_t size = std::ssize(content.view()); size != digest.size)
    throw ir::damaged(path, "it is {}, with {} bytes where {} were written",
                      size < digest.size ? "cut short" : "too long", size, digest.size)
        .fix(kRestoreIt);
  return content;
}

static void compareChecksum(uint64_t found, const ir::FileDigest &digest, const std::string &path) {
  if (found != digest.checksum)
    throw ir::damaged(path, "it fails its checksum").fix(kRestoreIt);
}

Contents::Contents(std::string committedFolder) : folder(std::move(committedFolder)) {
  const std::string manifestPath = pathIn(folder, kManifestName);
  manifest = parseManifest(readFile(manifestPath).view(), manifestPath);

  const std::string planPath = pathIn(folder, manifest.plan.name);
  const Bytes planBytes = mapWhole(planPath, manifest.plan.digest);
  compareChecksum(ir::checksumOf(planBytes.view()), manifest.plan.digest, planPath);
  plan = ir::parseBinary(planBytes, planPath);

  maps = mapSlices(plan, manifest.shards, [&](const std::string &problem) {
    return ir::damaged(manifestPath, "{}", problem);
  });
  for (const SavedFile &file : manifest.shards) {
    mapped_[&file] = mapWhole(pathIn(folder, file.name), file.digest);
    for (const SavedSlice &slice : file.slices)
      files_[&slice] = &file;
  }
}

void Contents::check(const SavedFile &file, ProgressMeter &meter) const {
  const std::scoped_lock lock(mutex_);
  if (checked_.contains(&file))
    return;
  const std::string path = pathIn(folder, file.name);
  const Bytes &content = mapped_.at(&file);
  compareChecksum(ir::checksumOf(content.view(), [&](int64_t bytes) { meter.add(bytes); }),
                  file.digest, path);

  const std::vector<ir::StoredTensor> stored = ir::parseSafetensors(content, path);
  Tensors tensors;
  const auto add = [&](const std::string &name, std::string_view dtype, int64_t bytes) {
    const auto tensor = std::ranges::lower_bound(stored, name, {}, &ir::StoredTensor::name);
    if (tensor == stored.end() || tensor->name != name || tensor->dtype != dtype ||
        std::ssize(tensor->data.view()) != bytes)
      throw ir::damaged(path, "it does not hold '{}' as the manifest lists it", name);
    tensors[name] = tensor->data;
  };
  constexpr int64_t kWord = sizeof(uint64_t), kFloat = sizeof(float);
  for (const SavedSlice &saved : file.slices) {
    const int64_t count = saved.slice.count;
    add(saved.weights, "F32", count * saved.unit * kFloat);
    for (const auto &[slot, name] : saved.state)
      add(name, "F32", count * saved.unit * kFloat);
    for (const auto &[slot, name] : saved.rowState)
      add(name, "F32", count * kFloat);
    for (const std::string &name : {saved.ids, saved.stamps})
      if (!name.empty())
        add(name, "U64", count * kWord);
    if (!saved.removed.empty())
      add(saved.removed, "U64", saved.removedCount * kWord);
    if (!saved.counters.empty())
      add(saved.counters, "U64", saved.counterCount * kWordsInACounter * kWord);
  }
  checked_[&file] = std::move(tensors);
}

Bytes Contents::bytesOf(const SavedSlice &slice, const std::string &tensor,
                        ProgressMeter &meter) const {
  const SavedFile &file = *files_.at(&slice);
  check(file, meter);
  const std::scoped_lock lock(mutex_);
  return checked_.at(&file).at(tensor);
}

SlotReader Contents::slotReader(const std::string &parameter, const std::string *state,
                                ProgressMeter &meter) const {
  SlotReader slot{.map = maps.at(parameter)};
  for (const SavedSlice *saved : slot.map.slices())
    slot.tensors.push_back(
        reader<float>(*saved, state == nullptr ? saved->weights : saved->state.at(*state), meter));
  return slot;
}

} // namespace shardc::runtime::checkpoint
