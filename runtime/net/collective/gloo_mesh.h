#pragma once

#include "runtime/net/channel.h"

#include <gloo/context.h>

#include <exception>
#include <functional>
#include <memory>
#include <string>

namespace shardc::runtime {

/// Gloo's links from one rank to all others. Their waits have no deadline, since only the channel
/// knows whether a peer has stalled or is busy with a checkpoint. They end on `abandon`.
class GlooMesh : public gloo::Context {
public:
  /// Hears at once of a transfer that failed. The transfer itself throws only after `abandon`.
  using OnBreak = std::function<void(std::exception_ptr)>;

  /// Listens on `host`, and starts Gloo's thread, which inherits the caller's signal mask.
  GlooMesh(int ownRank, int ranks, const std::string &host, OnBreak onBreak);

  /// Where `peer` reaches this rank.
  std::vector<char> addressFor(int peer);
  void connect(int peer, const std::vector<char> &address);

  /// This rank's end of its connection to `peer`, as ADDRESS:PORT.
  std::string ownEnd(int peer);

  /// Closes the links, and makes every transfer throw, now and later. Thread-safe.
  void abandon();
  Traffic sent() const;

private:
  class Buffer;
  class Links;

  std::shared_ptr<Links> links_;
};

} // namespace shardc::runtime
