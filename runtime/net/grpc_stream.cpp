#include "runtime/net/grpc_stream.h"

#include "ir/support/files.h"
#include "ir/support/system_limits.h"

#include <absl/synchronization/mutex.h>
#include <arpa/inet.h>
#include <grpc/grpc.h>
#include <grpc/support/cpu.h>
#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/SmallVector.h>
#include <malloc.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <thread>

namespace shardc::runtime {
namespace {

constexpr const char *kMethod = "/shardc.Channel/Link";

/// For both ends of a connection: a step's messages go out without waiting for flow control, in few
/// HTTP/2 frames, and the pings that size the window never count as abuse.
constexpr std::array<std::pair<const char *, int>, 3> kTuning{{
    {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20},
    {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 2 * kChunkBytes},
    {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
}};

/// gRPC mallocs and frees its read buffers as it goes. Left alone, glibc hands them back to the
/// system after each message, and faulting them in again takes a third of a transfer's time. These
/// are the values up to which glibc would raise the two thresholds by itself.
void keepFreedMemory() {
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

/// gRPC corrupts its memory when the system refuses it a thread, so as many as it starts are tried
/// first: a pool by the number of cores, and a few more.
void requireRoomForThreads() {
  const unsigned count = std::clamp(gpr_cpu_num_cores(), 2U, 32U) + 7;
  std::mutex gate;
  std::vector<std::jthread> threads;
  const std::scoped_lock closed(gate);
  try {
    while (threads.size() < count)
      threads.emplace_back([&] { const std::scoped_lock passed(gate); });
  } catch (const std::system_error &problem) {
    throw cannotStartThread(problem.what());
  }
}

void startGrpcOnce() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (std::getenv("GRPC_VERBOSITY") == nullptr)
      gpr_set_log_function([](gpr_log_func_args *) {});
    requireRoomForThreads();
    keepFreedMemory();
    // Debian builds Abseil with a check of the order of locks, which gRPC pays for at each one.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    // Never undone: shutting gRPC down waits for connections that a stopped peer can hold open.
    grpc_init();
  });
}

/// gRPC does not say why it could not bind, so ask the system again.
Error whyCannotListen(const Endpoint &endpoint) {
  const int socket = ::socket(endpoint.isIpv6() ? AF_INET6 : AF_INET, SOCK_STREAM, 0), on = 1;
  const auto closeSocket = llvm::make_scope_exit([&] { ::close(socket); });
  const auto binds = [&](const auto &address) {
    return socket >= 0 && ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
           ::bind(socket, reinterpret_cast<const sockaddr *>(&address), sizeof address) == 0;
  };
  const uint16_t port = htons(endpoint.port);
  in6_addr ipv6{};
  ::inet_pton(AF_INET6, endpoint.address.c_str(), &ipv6);
  const bool isFreeNow =
      endpoint.isIpv6()
          ? binds(sockaddr_in6{.sin6_family = AF_INET6, .sin6_port = port, .sin6_addr = ipv6})
          : binds(sockaddr_in{.sin_family = AF_INET,
                              .sin_port = port,
                              .sin_addr = {::inet_addr(endpoint.address.c_str())}});
  if (!isFreeNow && errno == EADDRNOTAVAIL)
    return failure("", "cannot listen on {}: this machine has no such address", endpoint.text())
        .fix("start each role on the machine that its endpoint names, with --role and --index");
  const std::string why = isFreeNow || errno == EADDRINUSE
                              ? fmt::format("port {} is in use", endpoint.port)
                              : lastSystemError();
  return failure("", "cannot listen on {}: {}", endpoint.text(), why)
      .fix("choose another endpoint, or give none and shardc picks a free port");
}

std::shared_ptr<grpc::ServerCredentials> listeningCredentials(const std::optional<Tls> &tls) {
  if (!tls)
    return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls->ca;
  options.pem_key_cert_pairs.push_back({.private_key = tls->key, .cert_chain = tls->cert});
  return grpc::SslServerCredentials(options);
}

/// The chain is verified, and the names in it are not: a scheduler picks a job's machines long
/// after its certificate was made.
std::shared_ptr<grpc::ChannelCredentials> diallingCredentials(const std::optional<Tls> &tls) {
  namespace api = grpc::experimental;
  if (!tls)
    return grpc::InsecureChannelCredentials();
  api::TlsChannelCredentialsOptions options;
  options.set_certificate_provider(std::make_shared<api::StaticDataCertificateProvider>(
      tls->ca, std::vector<api::IdentityKeyCertPair>{
                   {.private_key = tls->key, .certificate_chain = tls->cert}}));
  options.watch_root_certs();
  options.watch_identity_key_cert_pairs();
  options.set_verify_server_certs(true);
  options.set_certificate_verifier(std::make_shared<api::NoOpCertificateVerifier>());
  options.set_check_call_host(false);
  return api::TlsCredentials(options);
}

std::string targetOf(const Endpoint &endpoint) {
  if (!endpoint.isNumeric())
    return "dns:///" + endpoint.text();
  return (endpoint.isIpv6() ? "ipv6:" : "ipv4:") + endpoint.dialable().text();
}

/// gRPC writes "ipv6:%5B::1%5D:7000".
std::string withoutScheme(const std::string &uri) {
  std::string address = uri.substr(uri.find(':') + 1);
  for (const auto &[escape, bracket] : {std::pair{"%5B", "["}, std::pair{"%5D", "]"}})
    if (const size_t at = address.find(escape); at != std::string::npos)
      address.replace(at, 3, bracket);
  return address;
}

class DialledStream final : public GrpcStream {
public:
  DialledStream(GrpcServer &server, const Endpoint &endpoint) {
    grpc::ChannelArguments arguments;
    for (const auto &[name, value] : kTuning)
      arguments.SetInt(name, value);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
    grpc::GenericStub stub(
        grpc::CreateCustomChannel(targetOf(endpoint), server.forDialling, arguments));
    call_ = stub.PrepareCall(&context_, kMethod, server.queue.get());
    call_->StartCall(&openTag_);
  }

  std::string whyBroken() const override { return status_.error_message(); }
  std::string origin() const override { return withoutScheme(context_.peer()); }

private:
  void startRead(grpc::ByteBuffer &buffer, Tag &tag) override { call_->Read(&buffer, &tag); }
  void startWrite(const grpc::ByteBuffer &buffer, Tag &tag) override { call_->Write(buffer, &tag); }
  void startFinish(Tag &tag) override { call_->Finish(&status_, &tag); }
  void cancel() override { context_.TryCancel(); }

  grpc::ClientContext context_;
  grpc::Status status_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
};

class AcceptedStream final : public GrpcStream {
public:
  explicit AcceptedStream(GrpcServer &server) {
    server.service.RequestCall(&context_, &call_, server.queue.get(), server.queue.get(),
                               &openTag_);
  }

  std::string origin() const override { return withoutScheme(context_.peer()); }

private:
  void startRead(grpc::ByteBuffer &buffer, Tag &tag) override { call_.Read(&buffer, &tag); }
  void startWrite(const grpc::ByteBuffer &buffer, Tag &tag) override { call_.Write(buffer, &tag); }
  void cancel() override {
    if (context_.c_call() != nullptr)
      context_.TryCancel();
  }

  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter call_{&context_};
};

/// Lends the chunk's body to gRPC, which lets go of it once it is in the socket.
grpc::ByteBuffer toBuffer(Chunk chunk) {
  llvm::SmallVector<grpc::Slice, 2> slices{grpc::Slice(chunk.head)};
  if (!chunk.body.empty())
    slices.emplace_back(
        const_cast<char *>(chunk.body.data()), chunk.body.size(),
        [](void *owner) { delete static_cast<Payload *>(owner); },
        new Payload(std::move(chunk.owner)));
  return {slices.data(), slices.size()};
}

} // namespace

GrpcServer::GrpcServer(const Endpoint &wanted, Security wantedSecurity)
    : endpoint(wanted), security(std::move(wantedSecurity)) {
  startGrpcOnce();
  forDialling = diallingCredentials(security.tls);
  grpc::ServerBuilder builder;
  for (const auto &[name, value] : kTuning)
    builder.AddChannelArgument(name, value);
  // Otherwise two jobs could bind one port, and each would get some of the other's calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  int port = 0;
  builder.AddListeningPort(wanted.text(), listeningCredentials(security.tls), &port);
  builder.RegisterAsyncGenericService(&service);
  queue = builder.AddCompletionQueue();
  server = builder.BuildAndStart();
  if (!server)
    throw whyCannotListen(wanted);
  endpoint.port = static_cast<uint16_t>(port);
}

GrpcServer::~GrpcServer() {
  shutDown();
  queue->Shutdown();
  void *tag = nullptr;
  bool succeeded = false;
  while (queue->Next(&tag, &succeeded)) {
  }
}

void GrpcServer::shutDown() const { server->Shutdown(gpr_inf_past(GPR_CLOCK_MONOTONIC)); }

std::unique_ptr<GrpcStream> GrpcStream::dial(GrpcServer &server, const Endpoint &endpoint) {
  return std::make_unique<DialledStream>(server, endpoint);
}

std::unique_ptr<GrpcStream> GrpcStream::accept(GrpcServer &server) {
  return std::make_unique<AcceptedStream>(server);
}

void GrpcStream::send(Frame frame) {
  const std::scoped_lock lock(writeMutex_);
  if (!canWrite_)
    return;
  splitter_.push(std::move(frame));
  if (!isWriting_)
    writeNextChunk();
}

void GrpcStream::writeNextChunk() {
  std::optional<Chunk> chunk = canWrite_ ? splitter_.next() : std::nullopt;
  isWriting_ = chunk.has_value();
  if (chunk)
    startWrite(toBuffer(std::move(*chunk)), writeTag_);
}

std::optional<Frame> GrpcStream::complete(Step step, bool succeeded) {
  if (step == Step::Write) {
    const std::scoped_lock lock(writeMutex_);
    canWrite_ = canWrite_ && succeeded;
    writeNextChunk();
    return std::nullopt;
  }
  isOpeningOrReading_ = false;
  if (step != Step::Read || !succeeded || isHungUp_)
    return std::nullopt;

  std::vector<grpc::Slice> slices;
  llvm::SmallVector<std::string_view, 32> fragments;
  if (incoming_.Dump(&slices).ok())
    for (const grpc::Slice &slice : slices)
      fragments.emplace_back(reinterpret_cast<const char *>(slice.begin()), slice.size());
  incoming_.Clear();
  return assembler_.add(fragments);
}

void GrpcStream::read() {
  isOpeningOrReading_ = true;
  startRead(incoming_, readTag_);
}

void GrpcStream::finish() {
  isOpeningOrReading_ = true;
  startFinish(finishTag_);
}

void GrpcStream::hangUp() {
  const std::scoped_lock lock(writeMutex_);
  canWrite_ = false;
  if (!std::exchange(isHungUp_, true))
    cancel();
}

bool GrpcStream::isFinished() {
  if (!isHungUp_ || isOpeningOrReading_)
    return false;
  const std::scoped_lock lock(writeMutex_);
  return !isWriting_;
}

} // namespace shardc::runtime
