#include "tools/commands/links.h"

namespace shardc::tools {

runtime::ChannelOptions linkOptionsFor(const RunFlags &flags, const runtime::TrainingSetup &) {
  runtime::ChannelOptions options{.timeout = runtime::Seconds(flags.timeout)};
  if (flags.startupTimeout)
    options.startupTimeout = runtime::Seconds(*flags.startupTimeout);
  return options;
}

} // namespace shardc::tools
