#include "runtime/net/wire.h"

#include "runtime/net/fingerprint.h"
#include "runtime/net/handshake.h"
#include "runtime/net/mailbox.h"
#include "tests/fuzz/fuzzing.h"

namespace shardc::fuzz {

using namespace runtime;

/// A size within the limit is allocated as it stands, and libFuzzer would call that a fault.
static bool announcesAHugeMessage(std::string_view bytes) {
  using namespace std::string_view_literals;
  for (size_t at = 0; (at = bytes.find("\3\0\0\0"sv, at)) != std::string_view::npos; ++at)
    if (at + 16 <= bytes.size() && bytes.substr(at + 11, 2) != "\0\0"sv &&
        bytes.substr(at + 13, 3) == "\0\0\0"sv)
      return true;
  return false;
}

/// Each part is what one read gives. Every frame that they make goes to each reader that one could
/// reach.
void fuzzOne(std::string_view input) {
  std::string stream;
  for (const std::string_view part : partsOf(input))
    stream += part;
  if (announcesAHugeMessage(stream))
    return;
  const Peer server = Peer::server(0), trainer = Peer::trainer(0);
  const ChannelOptions listening{
      .self = server, .peers = {trainer}, .fingerprint = {{"a", "1"}, {"b", "#2"}}};
  const ChannelOptions dialling{.self = trainer};
  Callee callee(listening);
  Caller caller(dialling, server);
  Mailbox mailbox({trainer});
  mailbox.linkUp(trainer);
  FrameReader reader;
  reader.acceptMessages(std::make_shared<PayloadPool>());

  const auto offer = [&](Frame frame) {
    allowRefusal([&] { callee.answer(frame); });
    allowRefusal([&] { caller.prove(frame); });
    allowRefusal([&] { caller.checkWelcome(frame); });
    // No mutation can prove the token, so the callee never gets this far.
    if (const std::optional<Fingerprint> theirs = decodeFingerprint(frame.label))
      printable(describeDifferences(listening.fingerprint, "us", *theirs, "them"));
    allowRefusal([&] { mailbox.deliver(trainer, std::move(frame)); });
  };
  for (std::string_view rest : partsOf(input))
    while (!rest.empty()) {
      const size_t count = rest.copy(reader.room().data(), reader.room().size());
      rest.remove_prefix(count);
      reader.took(count);
      while (std::optional<Frame> frame = reader.next())
        offer(std::move(*frame));
    }
}

} // namespace shardc::fuzz
