#include "runtime/net/collective/rendezvous.h"

#include <algorithm>

namespace shardc::runtime {

static void post(Channel &channel, int to, std::string_view edge, const std::string &text) {
  Payload payload = channel.allocate(text.size());
  std::ranges::copy(text, reinterpret_cast<char *>(payload.data()));
  channel.send(Peer::trainer(to), edge, std::move(payload));
}

std::vector<std::string> swapTexts(const CollectiveSetup &setup, std::string_view edge,
                                   std::vector<std::string> texts) {
  Channel &channel = setup.channel;
  if (setup.rank != 0) {
    for (const std::string &text : texts)
      post(channel, 0, edge, text);
    for (std::string &text : texts)
      text = channel.receive(Peer::trainer(0), edge).text();
    return texts;
  }
  std::vector<std::vector<std::string>> bySender{std::move(texts)};
  // The messages grow with the square of the trainers, and the servers hear of none of them.
  for (int from = 1; from < setup.size; ++from) {
    for (std::string &text : bySender.emplace_back(setup.size))
      text = channel.receive(Peer::trainer(from), edge).text();
    channel.noteProgress();
  }
  std::vector<std::string> own;
  for (const std::vector<std::string> &sent : bySender) {
    own.push_back(sent.front());
    for (int to = 1; to < setup.size; ++to)
      post(channel, to, edge, sent[to]);
    channel.noteProgress();
  }
  return own;
}

} // namespace shardc::runtime
