#include "ir/core/cluster.h"
#include "ir/job/sections.h"

#include <algorithm>

namespace shardc::ir::job {

static TlsSpec parseTls(const TomlValue &value, const std::filesystem::path &folder) {
  const TomlTable section = value.section({"cert", "key", "ca"});
  return {.place = section.place(),
          .cert = folder / section.require("cert", "\"cert.pem\"").word(),
          .key = folder / section.require("key", "\"key.pem\"").word(),
          .ca = folder / section.require("ca", "\"ca.pem\"").word()};
}

CommSpec parseComm(const TomlValue &value, const std::filesystem::path &folder) {
  const TomlTable section = value.section({"push_dtype", "pull_dtype", "bucket_mb", "tls"});
  CommSpec comm{.place = section.place()};
  section.read("push_dtype", comm.pushType);
  section.read("pull_dtype", comm.pullType);
  section.read("bucket_mb", comm.bucketMb, kPositive);
  if (const auto tls = section.find("tls"))
    comm.tls = parseTls(*tls, folder);
  return comm;
}

std::vector<StageSpec> parseStages(const TomlValue &value) {
  std::vector<StageSpec> stages;
  for (const TomlValue &item : value.items()) {
    const TomlTable section = item.section({"name", "rank", "outputs"});
    StageSpec stage{.place = section.place(),
                    .name = section.require("name", "\"left\"").word(),
                    .rank = static_cast<int>(
                        section.require("rank", "0").integer(0, kMaxProcessesPerRole - 1))};
    section.read("outputs", stage.outputs);
    if (const auto twin = std::ranges::find(stages, stage.name, &StageSpec::name);
        twin != stages.end())
      throw badInput(stage.place, "two stages are named '{}'", stage.name)
          .note(twin->place, "the first is here")
          .fix("give each stage a name of its own");
    stages.push_back(std::move(stage));
  }
  return stages;
}

} // namespace shardc::ir::job
