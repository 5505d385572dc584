#include "runtime/net/collective/gloo_mesh.h"

#include "runtime/net/sockets.h"

#include <gloo/common/error.h>
#include <gloo/transport/context.h>
#include <gloo/transport/tcp/address.h>
#include <gloo/transport/tcp/device.h>
#include <gloo/transport/unbound_buffer.h>
#include <llvm/ADT/STLFunctionalExtras.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <set>

namespace shardc::runtime {

namespace transport = gloo::transport;

/// Gloo needs a finite timeout.
constexpr std::chrono::hours kNever{24 * 365};

/// Closing a link does not wake a thread that waits on a buffer, and Gloo's algorithms make buffers
/// of their own. So all of them are made here, where they can be found again.
class GlooMesh::Links final : public transport::Context {
public:
  Links(std::shared_ptr<transport::Context> tcp, OnBreak onBreak)
      : Context(tcp->rank, tcp->size), tcp_(std::move(tcp)), onBreak_(std::move(onBreak)) {}

  std::unique_ptr<transport::Pair> &getPair(int peer) override { return tcp_->getPair(peer); }
  std::unique_ptr<transport::Pair> &createPair(int peer) override { return tcp_->createPair(peer); }
  std::unique_ptr<transport::UnboundBuffer> createUnboundBuffer(void *data, size_t bytes) override;

  void forget(transport::UnboundBuffer &buffer) {
    const std::scoped_lock lock(guard_);
    live_.erase(&buffer);
  }

  void abortWaits() {
    const std::scoped_lock lock(guard_);
    isAbandoned_ = true;
    abandoned_.notify_all();
    for (transport::UnboundBuffer *buffer : live_) {
      buffer->abortWaitRecv();
      buffer->abortWaitSend();
    }
  }

  void requireOpen() const {
    if (isAbandoned_)
      throw gloo::IoException("this trainer has given up");
  }

  /// Unwinding frees buffers that Gloo's thread uses until the links close. Closing them here
  /// would make the other trainers blame this one, so an error waits for `abandon`.
  void transfer(llvm::function_ref<void()> call) {
    try {
      requireOpen();
      call();
      // Gloo's algorithms would take an aborted wait for a finished one.
      requireOpen();
    } catch (...) {
      onBreak_(std::current_exception());
      std::unique_lock lock(guard_);
      abandoned_.wait(lock, [&] { return isAbandoned_.load(); });
      throw;
    }
  }

  std::atomic<int64_t> sentMessages = 0, sentBytes = 0;

private:
  std::shared_ptr<transport::Context> tcp_;
  OnBreak onBreak_;
  std::mutex guard_;
  std::condition_variable abandoned_;
  std::set<transport::UnboundBuffer *> live_;
  std::atomic<bool> isAbandoned_ = false;
};

class GlooMesh::Buffer final : public transport::UnboundBuffer {
public:
  Buffer(Links &links, std::unique_ptr<UnboundBuffer> tcp)
      : UnboundBuffer(tcp->ptr, tcp->size), links_(links), tcp_(std::move(tcp)) {}
  ~Buffer() override { links_.forget(*this); }

  bool waitRecv(int *from, std::chrono::milliseconds) override {
    links_.transfer([&] { tcp_->waitRecv(from, kNever); });
    return true;
  }
  bool waitSend(int *to, std::chrono::milliseconds) override {
    links_.transfer([&] { tcp_->waitSend(to, kNever); });
    return true;
  }
  void abortWaitRecv() override { tcp_->abortWaitRecv(); }
  void abortWaitSend() override { tcp_->abortWaitSend(); }

  void send(int to, uint64_t slot, size_t offset, size_t bytes) override {
    ++links_.sentMessages;
    links_.sentBytes +=
        static_cast<int64_t>(bytes == kUnspecifiedByteCount ? size - offset : bytes);
    links_.transfer([&] { tcp_->send(to, slot, offset, bytes); });
  }
  void recv(int from, uint64_t slot, size_t offset, size_t bytes) override {
    links_.transfer([&] { tcp_->recv(from, slot, offset, bytes); });
  }
  void recv(std::vector<int> from, uint64_t slot, size_t offset, size_t bytes) override {
    links_.transfer([&] { tcp_->recv(std::move(from), slot, offset, bytes); });
  }

private:
  Links &links_;
  std::unique_ptr<UnboundBuffer> tcp_;
};

std::unique_ptr<transport::UnboundBuffer> GlooMesh::Links::createUnboundBuffer(void *data,
                                                                               size_t bytes) {
  auto buffer = std::make_unique<Buffer>(*this, tcp_->createUnboundBuffer(data, bytes));
  const std::scoped_lock lock(guard_);
  live_.insert(buffer.get());
  return buffer;
}

GlooMesh::GlooMesh(int ownRank, int ranks, const std::string &host, OnBreak onBreak)
    : Context(ownRank, ranks) {
  device_ = transport::tcp::CreateDevice(host.c_str());
  std::shared_ptr<transport::Context> tcp = device_->createContext(rank, size);
  tcp->setTimeout(kNever);
  transportContext_ = links_ = std::make_shared<Links>(std::move(tcp), std::move(onBreak));
  for (int peer = 0; peer < size; ++peer)
    if (peer != rank)
      links_->createPair(peer);
}

std::vector<char> GlooMesh::addressFor(int peer) { return getPair(peer)->address().bytes(); }

void GlooMesh::connect(int peer, const std::vector<char> &address) {
  links_->requireOpen();
  getPair(peer)->connect(address);
}

std::string GlooMesh::ownEnd(int peer) {
  const transport::tcp::Address address(addressFor(peer));
  return endpointOf(address.getSockaddr()).value_or(Endpoint{}).text();
}

void GlooMesh::abandon() {
  // Links close first, so that no buffer is freed while bytes still flow into it.
  closeConnections();
  links_->abortWaits();
}

Traffic GlooMesh::sent() const {
  return {.messages = links_->sentMessages, .bytes = links_->sentBytes};
}

} // namespace shardc::runtime
