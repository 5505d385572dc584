#pragma once

#include "runtime/net/pipe.h"

#include <asio/io_context.hpp>

#include <memory>
#include <string>

namespace shardc::runtime {

/// Makes pipes over UCX, which picks RDMA, shared memory or TCP for each. For use on the event loop
/// of its context.
class UcxWorker {
public:
  virtual ~UcxWorker() = default;

  virtual std::string address() const = 0;
  /// Both ends call it once, with each other's address. The pipe must not be used after the worker
  /// is gone.
  virtual std::shared_ptr<Pipe> connect(const std::string &address) = 0;
};

/// `host` is this role's address. The first call sets UCX's variables in the environment.
std::unique_ptr<UcxWorker> openUcx(asio::io_context &context, const std::string &host);

} // namespace shardc::runtime
