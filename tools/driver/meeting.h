#pragma once

#include "runtime/net/channel.h"
#include "runtime/net/endpoint.h"

namespace shardc::tools {

/// For a launcher that names only the machine of its process 0. Every process picks a free port
/// and calls process 0 at `place`. Gives each one's HOST:PORT, by rank. `links` has the job's id,
/// its security and its deadlines.
std::vector<std::string> meetAt(const runtime::Endpoint &place, int rank, int size,
                                runtime::ChannelOptions links);

} // namespace shardc::tools
