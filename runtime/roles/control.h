#pragma once

#include "runtime/net/channel.h"
#include "runtime/roles/control_messages.h"
#include "runtime/roles/topology.h"

#include <type_traits>

namespace shardc::runtime {

/// The content of a message whose type is Payload: an array that the receiver reads in place.
template <typename T> std::string_view bytesOf(llvm::ArrayRef<T> values) {
  return {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T)};
}

/// One role's end of the messages in control_messages.h. The compiler checks their contents and
/// replies, and each call throws if it names a role that is not the message's sender or receiver.
class Control {
  template <typename T> using Given = const std::type_identity_t<T> &;
  template <typename T, typename Reply> using Order = control::Order<T, Reply>;
  template <typename T> using Notice = control::Notice<T>;

public:
  Control(Channel &channel, Peer self, const ir::Cluster &cluster)
      : channel_(channel), self_(self), cluster_(cluster) {}

  // The chief's calls. Those that name no peer deal with the whole party, servers first.

  template <typename T, typename R> void send(Order<T, R> order, Peer to, Given<T> content) const {
    sendBytes({order.edge, order.party}, to, pack(content));
  }
  void sendBytes(Order<Payload, void> order, Peer to, std::string_view bytes) const {
    checkEnds(order.edge, order.party, self_, to);
    post(to, order.edge, bytes);
  }
  template <typename T, typename R> void broadcast(Order<T, R> order, Given<T> content = {}) const {
    for (const Peer peer : membersOf(order.party))
      send(order, peer, content);
  }
  template <typename T, typename R> std::vector<R> replies(Order<T, R> order) const {
    return gather(Notice<R>{order.edge, order.party});
  }
  template <typename T> T receive(Notice<T> notice, Peer from) const {
    checkEnds(notice.edge, notice.party, self_, from);
    return take<T>(from, notice.edge);
  }
  template <typename T> std::vector<T> gather(Notice<T> notice) const {
    std::vector<T> all;
    for (const Peer peer : membersOf(notice.party))
      all.push_back(receive(notice, peer));
    return all;
  }

  // The other roles' calls.

  template <typename T, typename R> T receive(Order<T, R> order) const {
    checkEnds(order.edge, order.party, kChief, self_);
    return take<T>(kChief, order.edge);
  }
  template <typename T, typename R> void reply(Order<T, R> order, Given<R> content = {}) const {
    notify(Notice<R>{order.edge, order.party}, content);
  }
  template <typename T> void notify(Notice<T> notice, Given<T> content = {}) const {
    notifyBytes({notice.edge, notice.party}, pack(content));
  }
  void notifyBytes(Notice<Payload> notice, std::string_view bytes) const {
    checkEnds(notice.edge, notice.party, kChief, self_);
    post(kChief, notice.edge, bytes);
  }

private:
  static void checkEnds(std::string_view edge, control::Party party, Peer chief, Peer member);
  std::vector<Peer> membersOf(control::Party party) const;
  void post(Peer to, std::string_view edge, std::string_view bytes) const;

  template <typename T> T take(Peer from, std::string_view edge) const {
    if constexpr (std::is_same_v<T, Payload>)
      return channel_.receive(from, edge);
    else
      return unpack<T>(channel_.receive(from, edge).text());
  }

  Channel &channel_;
  Peer self_;
  const ir::Cluster &cluster_;
};

} // namespace shardc::runtime
