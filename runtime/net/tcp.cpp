#include "runtime/net/tcp.h"

#include "ir/support/error.h"

#include <asio/connect.hpp>
#include <asio/post.hpp>
#include <asio/write.hpp>
#include <fcntl.h>

#include <limits>
#include <utility>

namespace shardc::runtime {

using asio::ip::tcp;

bool isTlsError(const std::error_code &error) {
  return error.category() == asio::error::get_ssl_category();
}

/// A child process that inherited a socket would hide this one's end from the peer.
static void closeOnExec(int socket) { ::fcntl(socket, F_SETFD, FD_CLOEXEC); }

static tcp::endpoint addressOf(const Endpoint &numeric) {
  return {asio::ip::make_address(numeric.address), numeric.port};
}

TcpPipe::TcpPipe(tcp::socket socket, asio::ssl::context *tls)
    : socket_(std::move(socket)), resolver_(socket_.get_executor()) {
  if (tls != nullptr)
    tls_.emplace(socket_, *tls);
}

void TcpPipe::dial(const Endpoint &endpoint, Opened opened) {
  // The resolver would start a thread.
  if (endpoint.isNumeric()) {
    connect({addressOf(endpoint.dialable())}, std::move(opened));
    return;
  }
  resolver_.async_resolve(
      endpoint.address, std::to_string(endpoint.port), tcp::resolver::numeric_service,
      [this, opened = std::move(opened)](const std::error_code &error,
                                         const tcp::resolver::results_type &found) mutable {
        if (error)
          opened(error);
        else
          connect({found.begin(), found.end()}, std::move(opened));
      });
}

void TcpPipe::connect(const std::vector<tcp::endpoint> &addresses, Opened opened) {
  asio::async_connect(socket_, addresses,
                      [this, opened = std::move(opened)](const std::error_code &error,
                                                         const tcp::endpoint &) mutable {
                        if (error)
                          opened(error);
                        else
                          open(asio::ssl::stream_base::client, std::move(opened));
                      });
}

void TcpPipe::answer(Opened opened) { open(asio::ssl::stream_base::server, std::move(opened)); }

void TcpPipe::open(asio::ssl::stream_base::handshake_type end, Opened opened) {
  closeOnExec(socket_.native_handle());
  ends_ = connectionOf(socket_.native_handle()).value_or(Connection{});
  std::error_code error;
  error = socket_.set_option(tcp::no_delay(true), error);
  if (!error)
    error = socket_.non_blocking(true, error);
  if (tls_ && !error)
    tls_->async_handshake(end, std::move(opened));
  else
    opened(error);
}

void TcpPipe::readSome(asio::mutable_buffer buffer, Done done) {
  if (tls_) {
    tls_->async_read_some(buffer, std::move(done));
    return;
  }
  room_ = buffer;
  onRead_ = std::move(done);
  awaitBytes();
}

void TcpPipe::awaitBytes() {
  if (!onRead_ || std::exchange(isAwaitingBytes_, true))
    return;
  socket_.async_wait(tcp::socket::wait_read, [self = shared_from_this()](const std::error_code &) {
    self->readNow();
    self->isAwaitingBytes_ = false;
    self->awaitBytes();
  });
}

bool TcpPipe::readNow() {
  // A read that fills its room has probably left bytes behind. The limit gives other pipes a turn.
  constexpr int kMostReads = 8;
  int reads = 0;
  for (bool mayHaveMore = true; mayHaveMore && onRead_ && reads < kMostReads; ++reads) {
    std::error_code error;
    const size_t bytes = socket_.read_some(room_, error);
    if (error == asio::error::would_block)
      break;
    mayHaveMore = bytes == room_.size();
    std::exchange(onRead_, {})(error, bytes);
  }
  return reads > 0;
}

void TcpPipe::writeAll(llvm::ArrayRef<asio::const_buffer> buffers, Done done) {
  // Asio's default is a system call for every 64 KiB.
  const auto allAtOnce = [](const std::error_code &error, size_t) {
    return error ? 0 : std::numeric_limits<size_t>::max();
  };
  if (tls_)
    asio::async_write(*tls_, buffers, allAtOnce, std::move(done));
  else
    asio::async_write(socket_, buffers, allAtOnce, std::move(done));
}

// An error comes again in the write of the rest.
size_t TcpPipe::tryWrite(llvm::ArrayRef<asio::const_buffer> buffers) {
  std::error_code ignored;
  if (tls_)
    return 0;
  // A lone buffer takes the cheaper `send` in place of `sendmsg`.
  return buffers.size() == 1 ? socket_.write_some(buffers.front(), ignored)
                             : socket_.write_some(buffers, ignored);
}

void TcpPipe::close() {
  std::error_code ignored;
  ignored = socket_.close(ignored);
  if (onRead_)
    asio::post(socket_.get_executor(), [done = std::exchange(onRead_, {})]() mutable {
      done(asio::error::operation_aborted, 0);
    });
}

/// The chain is verified, and the names in it are not: a scheduler picks a job's machines long
/// after its certificate was made.
static asio::ssl::context contextFor(const Tls &tls) try {
  asio::ssl::context context(asio::ssl::context::tlsv13);
  context.use_certificate_chain(asio::buffer(tls.cert));
  context.use_private_key(asio::buffer(tls.key), asio::ssl::context::pem);
  context.add_certificate_authority(asio::buffer(tls.ca));
  context.set_verify_mode(asio::ssl::verify_peer | asio::ssl::verify_fail_if_no_peer_cert);
  return context;
} catch (const std::system_error &problem) {
  throw badInput("", "OpenSSL refuses the files of [comm] tls: {}", problem.what())
      .fix("make a new key and certificate, such as ones on the curve P-256");
}

static Error cannotListen(const Endpoint &endpoint, const std::error_code &error) {
  if (error.value() == EADDRNOTAVAIL)
    return failure("", "cannot listen on {}: this machine has no such address", endpoint.text())
        .fix("start each role on the machine that its endpoint names, with --role and --index");
  return failure("", "cannot listen on {}: {}", endpoint.text(),
                 error.value() == EADDRINUSE ? fmt::format("port {} is in use", endpoint.port)
                                             : error.message())
      .fix("choose another endpoint, or give none and shardc picks a free port");
}

TcpPort::TcpPort(asio::io_context &context, const Endpoint &wanted, const std::optional<Tls> &tls)
    : acceptor_(context), endpoint_(wanted) {
  if (tls)
    tls_ = contextFor(*tls);
  try {
    acceptor_ = tcp::acceptor(context, addressOf(wanted), /*reuse_addr=*/true);
    endpoint_.port = acceptor_.local_endpoint().port();
  } catch (const std::system_error &problem) {
    throw cannotListen(wanted, problem.code());
  }
  closeOnExec(acceptor_.native_handle());
}

std::shared_ptr<TcpPipe> TcpPort::pipeOf(tcp::socket socket) {
  return std::make_shared<TcpPipe>(std::move(socket), tls_ ? &*tls_ : nullptr);
}

std::shared_ptr<TcpPipe> TcpPort::pipeToDial() {
  return pipeOf(tcp::socket(acceptor_.get_executor()));
}

void TcpPort::accept(Accepted accepted) {
  acceptor_.async_accept([this, accepted = std::move(accepted)](const std::error_code &error,
                                                                tcp::socket socket) mutable {
    accepted(error, error ? nullptr : pipeOf(std::move(socket)));
  });
}

} // namespace shardc::runtime
