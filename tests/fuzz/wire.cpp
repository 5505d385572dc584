#include "runtime/net/wire.h"

#include "runtime/net/fingerprint.h"
#include "runtime/net/handshake.h"
#include "runtime/net/mailbox.h"
#include "tests/fuzz/fuzzing.h"

namespace shardc::fuzz {

using namespace runtime;

/// Each part is one chunk. Every frame that they make goes to each reader that one could reach.
void fuzzOne(std::string_view input) {
  const Peer server = Peer::server(0), trainer = Peer::trainer(0);
  const ChannelOptions listening{
      .self = server, .peers = {trainer}, .fingerprint = {{"a", "1"}, {"b", "#2"}}};
  const ChannelOptions dialling{.self = trainer};
  Callee callee(listening);
  Caller caller(dialling, server);
  Mailbox mailbox({trainer});
  mailbox.linkUp(trainer);
  ChunkAssembler assembler;
  assembler.acceptMessages(std::make_shared<PayloadPool>());

  for (const std::string_view chunk : partsOf(input)) {
    // A size within the limit is allocated as it stands, and libFuzzer would call that a fault.
    if (chunk.size() >= 16 && chunk.substr(11, 2) != std::string_view("\0\0", 2) &&
        chunk.substr(13, 3) == std::string_view("\0\0\0", 3))
      return;
    const size_t cut = input.size() % (chunk.size() + 1);
    std::optional<Frame> frame = assembler.add({chunk.substr(0, cut), chunk.substr(cut)});
    if (!frame)
      continue;
    allowRefusal([&] { callee.answer(*frame); });
    allowRefusal([&] { caller.prove(*frame); });
    allowRefusal([&] { caller.checkWelcome(*frame); });
    // No mutation can prove the token, so the callee never gets this far.
    if (const std::optional<Fingerprint> theirs = decodeFingerprint(frame->label))
      printable(describeDifferences(listening.fingerprint, "us", *theirs, "them"));
    allowRefusal([&] { mailbox.deliver(trainer, std::move(*frame)); });
  }
}

} // namespace shardc::fuzz
