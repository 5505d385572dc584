#include "runtime/net/page_server.h"

#include "runtime/net/tcp.h"

#include <asio/steady_timer.hpp>
#include <llvm/ADT/StringRef.h>

#include <deque>
#include <thread>

namespace shardc::runtime {

class PageServer::Loop {
public:
  Loop(const Endpoint &endpoint, Page page)
      : port_(context_, resolve(endpoint, {}), std::nullopt), page_(std::move(page)) {
    accept();
    thread_ = std::thread([this] { context_.run(); });
  }
  ~Loop() {
    context_.stop();
    thread_.join();
  }

  const Endpoint &endpoint() const { return port_.endpoint(); }

private:
  struct Visit {
    std::shared_ptr<TcpPipe> pipe;
    std::array<char, size_t{8} << 10> request{};
    size_t requestBytes = 0;
    std::string response;
    asio::const_buffer unsent;
  };

  void accept() {
    port_.accept([this](const std::error_code &error, std::shared_ptr<TcpPipe> pipe) {
      if (!error)
        admit(std::make_shared<Visit>(std::move(pipe)));
      pause_.expires_after(std::chrono::seconds(error ? 1 : 0));
      pause_.async_wait([this](const std::error_code &) { accept(); });
    });
  }

  void admit(const std::shared_ptr<Visit> &visit) {
    constexpr size_t kMostVisits = 8;
    if (visits_.size() == kMostVisits) {
      visits_.front()->pipe->close();
      visits_.pop_front();
    }
    visits_.push_back(visit);
    visit->pipe->answer([](const std::error_code &) {});
    read(visit);
  }

  void read(const std::shared_ptr<Visit> &visit) {
    visit->pipe->readSome(asio::buffer(visit->request) + visit->requestBytes,
                          [this, visit](const std::error_code &error, size_t bytes) {
                            visit->requestBytes += bytes;
                            const llvm::StringRef text(visit->request.data(), visit->requestBytes);
                            if (text.contains("\r\n\r\n"))
                              respond(visit, text);
                            else if (error || text.size() == visit->request.size())
                              end(visit);
                            else
                              read(visit);
                          });
  }

  void respond(const std::shared_ptr<Visit> &visit, llvm::StringRef request) {
    const bool isPage = request.consume_front("GET ") &&
                        request.substr(0, request.find_first_of(" ?")) == page_.path;
    const std::string body = isPage ? page_.text() : fmt::format("Try GET {}\n", page_.path);
    visit->response = fmt::format(
        "HTTP/1.1 {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}",
        isPage ? "200 OK" : "404 Not Found", page_.contentType, body.size(), body);
    visit->unsent = asio::buffer(visit->response);
    visit->pipe->writeAll(visit->unsent,
                          [this, visit](const std::error_code &, size_t) { end(visit); });
  }

  void end(const std::shared_ptr<Visit> &visit) {
    visit->pipe->close();
    std::erase(visits_, visit);
  }

  asio::io_context context_;
  TcpPort port_;
  Page page_;
  asio::steady_timer pause_{context_};
  /// The oldest first.
  std::deque<std::shared_ptr<Visit>> visits_;
  std::thread thread_;
};

PageServer::PageServer(const Endpoint &endpoint, Page page)
    : loop_(std::make_unique<Loop>(endpoint, std::move(page))) {}

PageServer::~PageServer() = default;

const Endpoint &PageServer::endpoint() const { return loop_->endpoint(); }

} // namespace shardc::runtime
