#pragma once

// gRPC's headers are slow to compile: only grpc_*.cpp include this file.

#include "runtime/net/endpoint.h"
#include "runtime/net/wire.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/server.h>

#include <mutex>

namespace shardc::runtime {

/// A listening port, and the queue on which all of a channel's operations complete.
struct GrpcServer {
  /// `wanted` must have a numeric address.
  GrpcServer(const Endpoint &wanted, Security wantedSecurity);
  ~GrpcServer();

  /// Frees the port. Blocks until every accepted stream is destroyed.
  void shutDown() const;

  Endpoint endpoint;
  Security security;
  std::shared_ptr<grpc::ChannelCredentials> forDialling;
  grpc::AsyncGenericService service;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::unique_ptr<grpc::Server> server;
};

/// Frames over one bidirectional call, from either end. Any thread may send; all else is for the
/// thread that drains the queue.
class GrpcStream {
public:
  enum class Step : uint8_t { Open, Read, Write, Finish };
  /// What the queue yields when a step completes.
  struct Tag {
    GrpcStream *stream;
    Step step;
  };

  /// Fails to open if nothing listens at the endpoint.
  static std::unique_ptr<GrpcStream> dial(GrpcServer &server, const Endpoint &endpoint);
  /// Opens when the next call comes in, and fails to if the server shuts down first.
  static std::unique_ptr<GrpcStream> accept(GrpcServer &server);
  virtual ~GrpcStream() = default;

  void send(Frame frame);
  /// Call for every tag. Returns the frame that the step completed, if any, and throws if that is
  /// malformed. After a read, or the opening, call read(), finish() or hangUp().
  std::optional<Frame> complete(Step step, bool succeeded);
  void read();
  /// For a dialled stream that broke: once this step completes, whyBroken() has the reason.
  void finish();
  void hangUp();

  virtual std::string whyBroken() const { return ""; }
  /// The address and port of the other end, once a frame has come from it.
  virtual std::string origin() const = 0;

  void acceptMessages(std::shared_ptr<PayloadPool> pool) {
    assembler_.acceptMessages(std::move(pool));
  }
  bool isHungUp() const { return isHungUp_; }
  /// Whether the stream is hung up and gRPC is done with it, so that it may be destroyed.
  bool isFinished();

protected:
  Tag openTag_{.stream = this, .step = Step::Open};

private:
  virtual void startRead(grpc::ByteBuffer &buffer, Tag &tag) = 0;
  virtual void startWrite(const grpc::ByteBuffer &buffer, Tag &tag) = 0;
  virtual void startFinish(Tag &) {}
  virtual void cancel() = 0;

  void writeNextChunk();

  Tag readTag_{.stream = this, .step = Step::Read};
  Tag writeTag_{.stream = this, .step = Step::Write};
  Tag finishTag_{.stream = this, .step = Step::Finish};
  bool isOpeningOrReading_ = true, isHungUp_ = false;
  grpc::ByteBuffer incoming_;
  ChunkAssembler assembler_;

  std::mutex writeMutex_;
  bool isWriting_ = false, canWrite_ = true;
  ChunkSplitter splitter_;
};

} // namespace shardc::runtime
