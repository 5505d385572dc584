#include "ir/support/error.h"
#include "runtime/checkpoint/checkpoint.h"
#include "tools/commands/commands.h"
#include "tools/commands/console.h"

namespace shardc::tools {

void exportCommand(const std::string &dir, const OutputFlags &output) {
  if (!output.path.ends_with(".safetensors"))
    throw badInput(output.path, "the name's ending chooses the format, and this one is not known")
        .fix("end the name in .safetensors");
  const auto checkpoint = runtime::Checkpoint::open(dir);
  checkpoint.exportSafetensors(output.path, output.force ? IfExists::Replace : IfExists::Refuse);
  printResult(
      fmt::format("{}: the weights after step {}\n", output.path, checkpoint.position().step));
}

} // namespace shardc::tools
