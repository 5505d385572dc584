#pragma once

#include "runtime/net/channel.h"
#include "runtime/net/pipe.h"
#include "runtime/net/sockets.h"

#include <asio/ip/tcp.hpp>
#include <asio/ssl/context.hpp>
#include <asio/ssl/stream.hpp>

namespace shardc::runtime {

bool isTlsError(const std::error_code &error);

class TcpPipe final : public Pipe, public std::enable_shared_from_this<TcpPipe> {
public:
  using Opened = llvm::unique_function<void(const std::error_code &)>;

  /// `tls` is null for a pipe in clear.
  TcpPipe(asio::ip::tcp::socket socket, asio::ssl::context *tls);

  /// Both include the handshake of TLS. `answer` is for a socket that was accepted.
  void dial(const Endpoint &endpoint, Opened opened);
  void answer(Opened opened);
  /// Known once the socket has connected.
  const Connection &ends() const { return ends_; }

  void readSome(asio::mutable_buffer buffer, Done done) override;
  void writeAll(llvm::ArrayRef<asio::const_buffer> buffers, Done done) override;
  size_t tryWrite(llvm::ArrayRef<asio::const_buffer> buffers) override;
  void close() override;

  /// For a pipe in clear: finishes the read that is under way, callback included, if bytes have
  /// come. Returns whether it did.
  bool readNow();
  int descriptor() { return socket_.native_handle(); }

private:
  void awaitBytes();
  void connect(const std::vector<asio::ip::tcp::endpoint> &addresses, Opened opened);
  void open(asio::ssl::stream_base::handshake_type end, Opened opened);

  asio::ip::tcp::socket socket_;
  asio::ip::tcp::resolver resolver_;
  std::optional<asio::ssl::stream<asio::ip::tcp::socket &>> tls_;
  Connection ends_;
  /// The read that is under way in clear. Asio only tells when to try it, so that `readNow` may.
  asio::mutable_buffer room_;
  Done onRead_;
  bool isAwaitingBytes_ = false;
};

/// A listening socket, and the certificates for all of a role's pipes.
class TcpPort {
public:
  using Accepted = llvm::unique_function<void(const std::error_code &, std::shared_ptr<TcpPipe>)>;

  /// `wanted` must have a numeric address.
  TcpPort(asio::io_context &context, const Endpoint &wanted, const std::optional<Tls> &tls);

  const Endpoint &endpoint() const { return endpoint_; }
  void accept(Accepted accepted);
  std::shared_ptr<TcpPipe> pipeToDial();

private:
  std::shared_ptr<TcpPipe> pipeOf(asio::ip::tcp::socket socket);

  asio::ip::tcp::acceptor acceptor_;
  std::optional<asio::ssl::context> tls_;
  Endpoint endpoint_;
};

} // namespace shardc::runtime
