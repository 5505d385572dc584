#include "ir/forms/module_message.h"
#include "ir/job/job_file.h"
#include "ir/support/enum_names.h"

#include <module.pb.h>

namespace shardc::ir {

template <typename Enum> static std::string storedName(Enum value) {
  return std::string(nameOf(value));
}

template <typename Item, typename Field>
static void storeAll(const std::vector<Item> &items, Field *field) {
  field->Add(items.begin(), items.end());
}

static void store(const Dim &dim, stored::Dim *out) {
  out->set_factor(dim.factor);
  out->set_symbol(dim.symbol);
}

static void store(const Shape &shape, stored::Shape *out) {
  for (const Dim &dim : shape)
    store(dim, out->add_dims());
}

static void store(const Type &type, stored::Type *out) {
  out->set_kind(storedName(type.kind));
  out->set_dtype(storedName(type.dtype));
  store(type.shape, out->mutable_shape());
  out->set_height(type.height);
}

namespace {

struct AttributeWriter {
  stored::Attribute *out;

  void operator()(int64_t value) const { out->set_integer(value); }
  void operator()(double value) const { out->set_real(value); }
  void operator()(const std::string &value) const { out->set_text(value); }
  void operator()(const Ints &ints) const { storeAll(ints, out->mutable_ints()->mutable_values()); }
  void operator()(const Strings &strings) const {
    storeAll(strings, out->mutable_strings()->mutable_values());
  }
  void operator()(const Shape &shape) const { store(shape, out->mutable_shape()); }
  void operator()(const Literal &literal) const {
    store(literal.type, out->mutable_literal()->mutable_type());
    out->mutable_literal()->set_data(std::string(literal.data.view()));
  }
};

} // namespace

static void store(const Op &op, stored::Op *out) {
  out->set_name(std::string(op.name()));
  storeAll(op.operands, out->mutable_operands());
  storeAll(op.results, out->mutable_results());
  for (const auto &[name, value] : op.attributes) {
    stored::Attribute *attribute = out->add_attributes();
    attribute->set_name(name);
    std::visit(AttributeWriter{attribute}, value);
  }
  out->set_origin(op.origin);
  if (op.device != DeviceKind::Cpu)
    out->set_device(storedName(op.device));
}

static void store(const Value &value, stored::Value *out) {
  out->set_name(value.name);
  store(value.type, out->mutable_type());
  out->set_sharding(storedName(value.sharding));
  if (value.buffer != kNoBuffer)
    out->set_buffer(value.buffer);
}

static void store(const Output &output, stored::Output *out) {
  out->set_name(output.name);
  out->set_value(output.value);
}

static void store(const Program &program, stored::Program *out) {
  out->set_role(storedName(program.role));
  out->set_phase(program.phase);
  for (const Value &value : program.values)
    store(value, out->add_values());
  storeAll(program.inputs, out->mutable_inputs());
  for (const Op &op : program.ops)
    store(op, out->add_ops());
  for (const Output &output : program.outputs)
    store(output, out->add_outputs());
  storeAll(program.buffers, out->mutable_buffers());
  if (program.rank != kEveryRank)
    out->set_rank(program.rank);
}

static void store(const Cluster &cluster, stored::Cluster *out) {
  out->set_mode(storedName(cluster.mode));
  out->set_layout(storedName(cluster.layout));
  out->set_trainers(cluster.trainers);
  out->set_servers(cluster.servers);
  if (cluster.maxStaleness)
    out->set_max_staleness(*cluster.maxStaleness);
  out->set_geo_steps(cluster.geoSteps);
}

static void store(const Recipe &recipe, stored::Recipe *out) {
  out->set_kind(recipe.kind);
  for (const auto &[name, value] : recipe.settings) {
    stored::Setting *setting = out->add_settings();
    setting->set_name(name);
    setting->set_value(value);
  }
}

static void store(const Symbol &symbol, stored::Symbol *out) {
  out->set_name(symbol.name);
  store(symbol.bound, out->mutable_bound());
}

static void store(const Parameter &parameter, stored::Parameter *out) {
  out->set_name(parameter.name);
  store(parameter.shape, out->mutable_shape());
  out->set_frozen(parameter.frozen);
  out->set_is_table(parameter.isTable);
  out->set_is_hashed(parameter.isHashed);
  out->set_stays_dense(parameter.staysDense);
  if (parameter.initializer != Recipe{})
    store(parameter.initializer, out->mutable_initializer());
  if (parameter.update != Recipe{})
    store(parameter.update, out->mutable_update());
  storeAll(parameter.state, out->mutable_state());
  storeAll(parameter.rowState, out->mutable_row_state());
  out->set_max_rows(parameter.maxRows);
  if (parameter.admitAfter != 1)
    out->set_admit_after(parameter.admitAfter);
  out->set_expire_after(parameter.expireAfter);
}

static void store(const Section &section, stored::Section *out) {
  out->set_name(section.name);
  out->set_server(section.server);
  out->set_size(section.size);
}

static void store(const Group &group, stored::Group *out) {
  out->set_name(group.name);
  out->set_is_sparse(group.isSparse);
  out->set_has_gradient(group.hasGradient);
  storeAll(group.parameters, out->mutable_parameters());
  out->set_placement(storedName(group.placement));
  for (const Section &section : group.sections)
    store(section, out->add_sections());
}

static void store(const CommContext &context, stored::Context *out) {
  out->set_name(context.name);
  out->set_direction(storedName(context.direction));
  out->set_kind(storedName(context.kind));
  out->set_table_id(context.tableId);
  if (context.wire != WireType::F32)
    out->set_wire(storedName(context.wire));
  storeAll(context.parameters, out->mutable_parameters());
  for (const Section &section : context.sections)
    store(section, out->add_sections());
}

void toMessage(const Module &module, stored::Module &message) {
  if (module.job) {
    message.mutable_job()->set_path(module.job->path);
    message.mutable_job()->set_text(printStoredJob(*module.job));
  }
  store(module.cluster, message.mutable_cluster());
  if (module.device != DeviceKind::Cpu)
    message.set_device(storedName(module.device));
  for (const Symbol &symbol : module.symbols)
    store(symbol, message.add_symbols());
  for (const Parameter &parameter : module.parameters)
    store(parameter, message.add_parameters());
  for (const Group &group : module.groups)
    store(group, message.add_groups());
  for (const CommContext &context : module.contexts)
    store(context, message.add_contexts());
  for (const Program &program : module.programs)
    store(program, message.add_programs());
}

} // namespace shardc::ir
