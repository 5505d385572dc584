#include "runtime/executor/portable_kernels.h"

#include "runtime/executor/device.h"

namespace shardc::runtime {

static Kernel view(const KernelSite &) {
  return [](const Call &call) {
    call.result().data = call.operand(0).data;
    call.result().rowIds = call.operand(0).rowIds;
  };
}

static Kernel rowSparse(const KernelSite &) {
  return [](const Call &call) {
    call.result().rowIds = call.operand(0).i64();
    call.result().data = call.operand(1).data;
  };
}

static Kernel constant(const KernelSite &site) {
  const std::string_view bytes = site.op.get<ir::Literal>("value").data.view();
  const Allocation memory = site.device.allocate(bytes.size());
  site.device.upload(memory.get(), bytes.data(), bytes.size());
  return [memory](const Call &call) { call.result().data = memory.get(); };
}

static Kernel read(const KernelSite &site) {
  const Shard &shard = site.state.parameters.at(site.op.get<std::string>("parameter"));
  if (shard.parameter().isTable)
    throw site.op.error("reads all of a table, which is kept only by row");
  return [weights = shard.row(0)](const Call &call) { call.result().data = weights; };
}

static Kernel batchSize(const KernelSite &site) {
  return [&state = site.state, &device = site.device,
          isOwn = site.op.get<int64_t>("own") != 0](const Call &call) {
    const auto rows =
        static_cast<float>(isOwn ? std::max<int64_t>(state.ownRows, 1) : state.globalRows);
    device.upload(call.result().data, &rows, sizeof rows);
  };
}

static Kernel stepCount(const KernelSite &site) {
  return [&state = site.state, &device = site.device](const Call &call) {
    device.upload(call.result().data, &state.stepsDone, sizeof state.stepsDone);
  };
}

static Kernel plateauSchedule(const KernelSite &site) {
  return [&state = site.state, &device = site.device](const Call &call) {
    const auto factor = static_cast<float>(state.rateFactor);
    device.upload(call.result().data, &factor, sizeof factor);
  };
}

static Kernel exampleCount(const KernelSite &site) {
  const int64_t &rows =
      site.op.get<int64_t>("own") != 0 ? site.state.ownRows : site.state.globalRows;
  return [&rows, &device = site.device](const Call &call) {
    device.upload(call.result().data, &rows, sizeof rows);
  };
}

static int64_t downloadCount(Device &device, const Call &call) {
  int64_t count = 0;
  device.download(&count, call.operand(0).data, sizeof count);
  return count;
}

static Kernel tally(const KernelSite &site) {
  return [&total = site.state.pacing.tallies[site.op.get<std::string>("name")],
          unit = site.op.get<int64_t>("unit"), &device = site.device](const Call &call) {
    const int64_t units = std::exchange(total, total + downloadCount(device, call)) / unit;
    device.upload(call.result().data, &units, sizeof units);
  };
}

static Kernel skipUnless(const KernelSite &site) {
  return [&device = site.device](const Call &call) {
    if (downloadCount(device, call) == 0)
      call.skipRest();
  };
}

// These two are met only where a model's forward program runs as imported, which is inference.
static Kernel whenTraining(const KernelSite &) {
  return [](const Call &call) { call.result().data = call.operand(1).data; };
}

static Kernel track(const KernelSite &) {
  return [](const Call &) {};
}

const KernelTable<KernelSite> &portableKernels() {
  static const KernelTable<KernelSite> table{
      {"batch_size", batchSize},
      {"constant", constant},
      {"cross", view},
      {"example_count", exampleCount},
      {"gradient", view},
      {"observe", view},
      {"read", read},
      {"reshape", view},
      {"row_sparse", rowSparse},
      {"skip_unless", skipUnless},
      {"step_count", stepCount},
      {"stop_gradient", view},
      {"tally", tally},
      {"track", track},
      {"when_training", whenTraining},
      {"plateau_schedule", plateauSchedule},
  };
  return table;
}

} // namespace shardc::runtime
