#pragma once

#include "runtime/net/endpoint.h"

#include <functional>
#include <memory>

namespace shardc::runtime {

struct Page {
  std::string path, contentType;
  /// Runs on the server's thread.
  std::function<std::string()> text;
};

/// Answers HTTP's GET for one page, on a thread of its own. No caller can hold it up, or make it
/// use more than a few sockets.
class PageServer {
public:
  PageServer(const Endpoint &endpoint, Page page);
  ~PageServer();

  const Endpoint &endpoint() const;

private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

} // namespace shardc::runtime
