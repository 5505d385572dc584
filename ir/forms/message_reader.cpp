#include "ir/forms/alignment.h"
#include "ir/forms/module_message.h"
#include "ir/forms/op_names.h"
#include "ir/job/job_file.h"
#include "ir/support/enum_names.h"

#include <module.pb.h>

namespace shardc::ir {

namespace {

template <typename Field> std::vector<typename Field::value_type> copyAll(const Field &field) {
  return {field.begin(), field.end()};
}

class ModuleDecoder {
public:
  explicit ModuleDecoder(const std::string &file) : file_(file) {}

  Module read(const stored::Module &in) const {
    Module module{.file = file_,
                  .cluster = read(in.cluster()),
                  .device = deviceOf(in),
                  .symbols = readAll<Symbol>(in.symbols()),
                  .parameters = readAll<Parameter>(in.parameters()),
                  .groups = readAll<Group>(in.groups()),
                  .contexts = readAll<CommContext>(in.contexts()),
                  .programs = readAll<Program>(in.programs())};
    if (in.has_job())
      module.job = read(in.job());
    return module;
  }

private:
  template <typename Message> DeviceKind deviceOf(const Message &in) const {
    return in.has_device() ? parseEnum<DeviceKind>(in.device(), "device", file_) : DeviceKind::Cpu;
  }

  template <typename Item, typename Field> std::vector<Item> readAll(const Field &field) const {
    std::vector<Item> items;
    for (const auto &item : field)
      items.push_back(read(item));
    return items;
  }

  Job read(const stored::Job &in) const {
    try {
      return parseStoredJob(in.text(), in.path());
    } catch (const Error &error) {
      throw error.note(file_, "the job is stored here");
    }
  }

  Cluster read(const stored::Cluster &in) const {
    return {.mode = parseEnum<Mode>(in.mode(), "mode", file_),
            .layout = parseEnum<Layout>(in.layout(), "layout", file_),
            .trainers = in.trainers(),
            .servers = in.servers(),
            .maxStaleness =
                in.has_max_staleness() ? std::optional(in.max_staleness()) : std::nullopt,
            .geoSteps = in.geo_steps()};
  }

  static Recipe read(const stored::Recipe &in) {
    Recipe recipe{.kind = in.kind()};
    for (const stored::Setting &setting : in.settings())
      recipe.settings[setting.name()] = setting.value();
    return recipe;
  }

  static Dim read(const stored::Dim &in) { return {in.factor(), in.symbol()}; }

  Shape read(const stored::Shape &in) const { return readAll<Dim>(in.dims()); }

  static Symbol read(const stored::Symbol &in) {
    return {.name = in.name(), .bound = read(in.bound())};
  }

  Parameter read(const stored::Parameter &in) const {
    return {.name = in.name(),
            .shape = read(in.shape()),
            .frozen = in.frozen(),
            .isTable = in.is_table(),
            .isHashed = in.is_hashed(),
            .staysDense = in.stays_dense(),
            .initializer = read(in.initializer()),
            .update = read(in.update()),
            .state = copyAll(in.state()),
            .rowState = copyAll(in.row_state()),
            .maxRows = in.max_rows(),
            .admitAfter = in.has_admit_after() ? in.admit_after() : 1,
            .expireAfter = in.expire_after()};
  }

  static Section read(const stored::Section &in) {
    return {.name = in.name(), .server = in.server(), .size = in.size()};
  }

  Group read(const stored::Group &in) const {
    return {.name = in.name(),
            .isSparse = in.is_sparse(),
            .hasGradient = in.has_gradient(),
            .parameters = copyAll(in.parameters()),
            .placement = in.has_placement()
                             ? parseEnum<Placement>(in.placement(), "placement", file_)
                             : Placement::Replicated,
            .sections = readAll<Section>(in.sections())};
  }

  CommContext read(const stored::Context &in) const {
    return {.name = in.name(),
            .direction = parseEnum<Direction>(in.direction(), "direction", file_),
            .kind = parseEnum<ContextKind>(in.kind(), "kind of context", file_),
            .tableId = in.table_id(),
            .parameters = copyAll(in.parameters()),
            .sections = readAll<Section>(in.sections()),
            .wire = in.has_wire() ? parseEnum<WireType>(in.wire(), "wire", file_) : WireType::F32};
  }

  Type read(const stored::Type &in) const {
    const auto kind = parseEnum<TypeKind>(in.kind(), "kind of type", file_);
    return {.kind = kind,
            .dtype = parseEnum<DType>(in.dtype(), "type", file_),
            .shape = read(in.shape()),
            .height = kind == TypeKind::RowSparse ? in.height() : 0};
  }

  Literal read(const stored::Literal &in) const {
    return {.type = read(in.type()), .data = aligned(Bytes::own(in.data()), sizeof(int64_t))};
  }

  Attribute read(const stored::Attribute &in) const {
    switch (in.value_case()) {
    case stored::Attribute::kInteger:
      return in.integer();
    case stored::Attribute::kReal:
      return in.real();
    case stored::Attribute::kText:
      return in.text();
    case stored::Attribute::kInts:
      return copyAll(in.ints().values());
    case stored::Attribute::kStrings:
      return copyAll(in.strings().values());
    case stored::Attribute::kShape:
      return read(in.shape());
    case stored::Attribute::kLiteral:
      return read(in.literal());
    case stored::Attribute::VALUE_NOT_SET:
      break;
    }
    throw badInput(file_, "the attribute '{}' has no value of a known kind", in.name())
        .fix("rebuild the plan with `shardc transpile`");
  }

  Op read(const stored::Op &in) const {
    Op op{.def = &opNamed(in.name(), file_),
          .operands = copyAll(in.operands()),
          .results = copyAll(in.results()),
          .origin = in.origin(),
          .device = deviceOf(in)};
    for (const stored::Attribute &attribute : in.attributes())
      op.attributes[attribute.name()] = read(attribute);
    return op;
  }

  Value read(const stored::Value &in) const {
    return {.name = in.name(),
            .type = read(in.type()),
            .sharding = parseEnum<Sharding>(in.sharding(), "sharding", file_),
            .buffer = in.has_buffer() ? in.buffer() : kNoBuffer};
  }

  static Output read(const stored::Output &in) { return {.name = in.name(), .value = in.value()}; }

  Program read(const stored::Program &in) const {
    return {.role = parseEnum<Role>(in.role(), "role", file_),
            .phase = in.phase(),
            .values = readAll<Value>(in.values()),
            .inputs = copyAll(in.inputs()),
            .ops = readAll<Op>(in.ops()),
            .outputs = readAll<Output>(in.outputs()),
            .buffers = copyAll(in.buffers()),
            .rank = in.has_rank() ? in.rank() : kEveryRank};
  }

  const std::string &file_;
};

} // namespace

Module fromMessage(const stored::Module &message, const std::string &file) {
  return ModuleDecoder(file).read(message);
}

} // namespace shardc::ir
