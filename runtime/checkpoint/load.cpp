#include "ir/core/keyed_rows.h"
#include "ir/forms/binary_form.h"
#include "ir/forms/damage.h"
#include "ir/forms/safetensors.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/checkpoint/folders.h"
#include "runtime/checkpoint/piece_map.h"
#include "runtime/checkpoint/saved_rows.h"

#include <algorithm>

namespace shardc::runtime {

using namespace checkpoint;

namespace {

/// The weights of a parameter, or one kind of its state, however they were cut.
struct SlotReader {
  const PieceMap &map;
  /// For each of the map's pieces.
  std::vector<const float *> values;

  void copy(int64_t first, int64_t count, float *out) const {
    for (const int64_t end = first + count; first < end;) {
      const PieceMap::Run run = map.runFrom(first);
      const int64_t length = std::min(run.length, end - first);
      out = std::copy_n(values[run.piece] + run.offset, length, out);
      first += length;
    }
  }

  /// Of a hashed table.
  llvm::ArrayRef<float> row(const SavedRow &saved, int64_t width) const {
    return {values[saved.piece] + saved.position * width, static_cast<size_t>(width)};
  }
};

Bytes readChecked(const std::string &path, const ir::FileDigest &digest) {
  constexpr const char *kFix = "restore it from a copy, or name an earlier checkpoint's folder";
  Bytes content;
  try {
    content = readFile(path);
  } catch (const Error &error) {
    throw error.fix(kFix);
  }
  if (const int64_t size = std::ssize(content.view()); size != digest.size)
    throw ir::damaged(path, "it is {}, with {} bytes where {} were written",
                      size < digest.size ? "cut short" : "too long", size, digest.size)
        .fix(kFix);
  if (ir::checksumOf(content.view()) != digest.checksum)
    throw ir::damaged(path, "it fails its checksum").fix(kFix);
  return content;
}

} // namespace

struct Checkpoint::Contents {
  std::string folder;
  Manifest manifest;
  ir::Module plan;
  std::map<std::string, PieceMap> maps;
  /// By piece and tensor name.
  std::map<std::pair<const SavedPiece *, std::string>, Bytes> tensors;

  void mapTensors(const SavedFile &file) {
    const std::string path = pathIn(folder, file.name);
    const std::vector<ir::StoredTensor> stored =
        ir::parseSafetensors(readChecked(path, file.digest), path);
    const auto add = [&](const SavedPiece &saved, const std::string &name, bool isIds = false) {
      const auto tensor = std::ranges::lower_bound(stored, name, {}, &ir::StoredTensor::name);
      const int64_t unitBytes = isIds ? sizeof(uint64_t) : saved.unit * sizeof(float);
      if (tensor == stored.end() || tensor->name != name ||
          tensor->dtype != (isIds ? "U64" : "F32") ||
          std::ssize(tensor->data.view()) != saved.piece.count * unitBytes)
        throw ir::damaged(path, "it does not hold '{}' as the manifest lists it", name);
      tensors[{&saved, name}] = tensor->data;
    };
    for (const SavedPiece &saved : file.pieces) {
      if (!saved.ids.empty())
        add(saved, saved.ids, /*isIds=*/true);
      add(saved, saved.weights);
      for (const auto &[slot, name] : saved.state)
        add(saved, name);
    }
  }

  /// `state` is null for the weights.
  SlotReader reader(const std::string &parameter, const std::string *state) const {
    SlotReader reader{.map = maps.at(parameter)};
    for (const SavedPiece *saved : reader.map.pieces()) {
      const std::string &name = state == nullptr ? saved->weights : saved->state.at(*state);
      reader.values.push_back(tensors.at({saved, name}).as<float>().data());
    }
    return reader;
  }

  /// Visits a hashed table's rows in the order of their ids.
  void forEachRow(const std::string &table,
                  llvm::function_ref<void(const SavedRow &)> visit) const {
    std::vector<llvm::ArrayRef<uint64_t>> ids;
    for (const SavedPiece *saved : maps.at(table).pieces())
      ids.push_back(tensors.at({saved, saved->ids}).as<uint64_t>());
    if (!forEachSavedRow(ids, visit))
      throw ir::damaged(folder, "the ids of '{}' are out of order, or one is saved twice", table);
  }

  void loadHashed(const Shard &shard, const ir::Parameter &saved) const {
    const ir::Parameter &table = shard.parameter();
    std::map<int64_t, SlotReader> readers{{0, reader(table.name, nullptr)}};
    for (const auto [index, state] : llvm::enumerate(table.state))
      if (llvm::is_contained(saved.state, state))
        readers.emplace(1 + index, reader(table.name, &state));
    forEachRow(table.name, [&](const SavedRow &row) {
      const auto id = static_cast<int64_t>(row.id);
      if (!shard.hashed()->owns(id))
        return;
      const int64_t index = shard.hashed()->add(id);
      for (const auto &[slot, values] : readers)
        std::ranges::copy(values.row(row, shard.width()), shard.row(index, slot));
    });
  }

  /// The shape in which a parameter's weights are exported.
  ir::Ints shapeOf(const ir::Parameter &parameter) const {
    ir::Ints shape;
    for (const ir::Dim &dim : parameter.shape)
      shape.push_back(dim.factor);
    if (parameter.isHashed) {
      shape.front() = 0;
      for (const SavedPiece *saved : maps.at(parameter.name).pieces())
        shape.front() += saved->piece.count;
    }
    return shape;
  }

  void writeWeights(const ir::Parameter &parameter, ir::SafetensorsWriter &writer) const {
    const SlotReader weights = reader(parameter.name, nullptr);
    if (parameter.isHashed) {
      forEachRow(parameter.name, [&, width = parameter.width()](const SavedRow &row) {
        writer.writeValues(weights.row(row, width));
      });
      return;
    }
    constexpr int64_t kChunkElements = int64_t{1} << 18;
    std::vector<float> chunk;
    for (int64_t first = 0; first < parameter.elements(); first += kChunkElements) {
      chunk.resize(std::min(kChunkElements, parameter.elements() - first));
      weights.copy(first, std::ssize(chunk), chunk.data());
      writer.writeValues<float>(chunk);
    }
  }
};

bool hasCheckpoint(const std::string &dir) { return findCommitted(dir).has_value(); }

Checkpoint::Checkpoint(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}

Checkpoint Checkpoint::open(const std::string &dir) {
  const std::optional<std::string> folder = findCommitted(dir);
  if (!folder)
    throw badInput(dir, "there is no whole checkpoint here: no {0} and no checkpoint-STEP/{0}",
                   kManifestName)
        .fix("name the --out folder of a run that has saved one");
  auto contents = std::make_shared<Contents>();
  contents->folder = *folder;
  const std::string manifestPath = pathIn(*folder, kManifestName);
  contents->manifest = parseManifest(readFile(manifestPath).view(), manifestPath);
  const Manifest &manifest = contents->manifest;
  const std::string planPath = pathIn(*folder, manifest.plan.name);
  contents->plan = ir::parseBinary(readChecked(planPath, manifest.plan.digest), planPath);
  contents->maps = mapPieces(contents->plan, manifest.shards, [&](const std::string &problem) {
    return ir::damaged(manifestPath, "{}", problem);
  });
  for (const SavedFile &file : manifest.shards)
    contents->mapTensors(file);
  return Checkpoint(std::move(contents));
}

const std::string &Checkpoint::folder() const { return contents_->folder; }
TrainingPosition Checkpoint::position() const { return contents_->manifest.position; }
const Statistics &Checkpoint::statistics() const { return contents_->manifest.statistics; }
const ir::Module &Checkpoint::plan() const { return contents_->plan; }

static const ir::Parameter &savedTwinOf(const ir::Parameter &wanted, const Checkpoint &checkpoint) {
  const ir::Parameter *saved = checkpoint.plan().findParameter(wanted.name);
  if (saved != nullptr && saved->isHashed != wanted.isHashed)
    throw badInput(checkpoint.folder(), "'{}' is a hashed table in {}, but not in {}", wanted.name,
                   saved->isHashed ? "this checkpoint" : "the model",
                   saved->isHashed ? "the model" : "this checkpoint")
        .fix(fmt::format(R"(set kind = "{}" under [tables."{}"])",
                         saved->isHashed ? "hashed" : "fixed", wanted.name));
  const size_t nominal = wanted.isHashed ? 1 : 0;
  if (saved != nullptr && llvm::ArrayRef(saved->shape).drop_front(nominal) ==
                              llvm::ArrayRef(wanted.shape).drop_front(nominal))
    return *saved;
  throw badInput(checkpoint.folder(), "the model's '{}' has the shape {}, but this checkpoint {}",
                 wanted.name, ir::toString(wanted.shape),
                 saved == nullptr ? "has no parameter of that name"
                                  : "holds it as " + ir::toString(saved->shape))
      .fix("use a checkpoint that was trained with this model");
}

void Checkpoint::load(Shard &shard) const {
  const ir::Parameter &parameter = shard.parameter(), &saved = savedTwinOf(parameter, *this);
  if (parameter.isHashed) {
    contents_->loadHashed(shard, saved);
    return;
  }
  const ir::Piece piece = shard.piece();
  const int64_t unit = unitOf(parameter);
  for (int64_t slot = 0; slot <= std::ssize(parameter.state); ++slot) {
    const std::string *state = slot == 0 ? nullptr : &parameter.state[slot - 1];
    if (state != nullptr && !llvm::is_contained(saved.state, *state)) {
      for (int64_t row = 0; row < shard.rows(); ++row)
        std::fill_n(shard.row(row, slot), shard.width(), 0.0F);
      continue;
    }
    const SlotReader reader = contents_->reader(parameter.name, state);
    for (int64_t row = 0; row < shard.rows(); ++row)
      reader.copy((piece.first + row * piece.stride) * unit, shard.width(), shard.row(row, slot));
  }
}

void Checkpoint::exportSafetensors(const std::string &file, IfExists ifExists) const {
  // All ids come first, so that they are aligned.
  std::vector<ir::TensorInfo> tensors;
  for (const ir::Parameter &table : plan().parameters)
    if (table.isHashed)
      tensors.push_back({.name = ir::idsName(table.name),
                         .dtype = "U64",
                         .shape = {contents_->shapeOf(table).front()}});
  for (const ir::Parameter &parameter : plan().parameters)
    tensors.push_back({.name = parameter.isHashed ? ir::rowsName(parameter.name) : parameter.name,
                       .dtype = "F32",
                       .shape = contents_->shapeOf(parameter)});
  ir::SafetensorsWriter writer(file, ifExists, tensors);
  for (const ir::Parameter &table : plan().parameters)
    if (table.isHashed)
      contents_->forEachRow(table.name,
                            [&](const SavedRow &row) { writer.writeValues<uint64_t>(row.id); });
  for (const ir::Parameter &parameter : plan().parameters)
    contents_->writeWeights(parameter, writer);
  writer.commit();
}

} // namespace shardc::runtime
