#include "runtime/net/ucx.h"

#include "ir/support/shared_library.h"
#include "runtime/net/sockets.h"
#include "runtime/net/wire.h"

#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <llvm/ADT/ScopeExit.h>
#include <ucp/api/ucp.h>

#include <cstdlib>
#include <filesystem>

namespace shardc::runtime {
namespace {

/// The role's own interface, and the ports of all RDMA cards.
std::string netDevicesFor(const std::string &host) {
  std::string devices = interfaceOf(host);
  std::error_code absent;
  for (const auto &card : std::filesystem::directory_iterator("/sys/class/infiniband", absent))
    for (const auto &port : std::filesystem::directory_iterator(card.path() / "ports", absent))
      devices +=
          fmt::format(",{}:{}", card.path().filename().string(), port.path().filename().string());
  return devices;
}

/// UCX reads these as it loads. Left alone, it would listen on every interface, take over signals,
/// patch mmap, and log to standard output.
SharedLibrary loadUcx(const std::string &host) {
  const std::string devices = netDevicesFor(host);
  for (const auto &[name, value] :
       {std::pair("UCX_NET_DEVICES", devices.c_str()), std::pair("UCX_ERROR_SIGNALS", ""),
        std::pair("UCX_DEBUG_SIGNO", "0"), std::pair("UCX_MEM_EVENTS", "no"),
        std::pair("UCX_VFS_ENABLE", "n"), std::pair("UCX_LOG_FILE", "stderr"),
        std::pair("UCX_LOG_LEVEL", "error"),
        // Without it, shared memory is passed over for endpoints that report a peer's failure.
        std::pair("UCX_MM_ERROR_HANDLING", "y")})
    ::setenv(name, value, /*replace=*/0);
  return {"--transport ucx", "UCX", "libucp.so.0"};
}

struct Ucp {
  SharedLibrary library;
  // NOLINTBEGIN(readability-identifier-naming): the names are UCX's.
  SHARDC_IMPORT(ucs_status_string);
  SHARDC_IMPORT(ucp_init_version);
  SHARDC_IMPORT(ucp_cleanup);
  SHARDC_IMPORT(ucp_worker_create);
  SHARDC_IMPORT(ucp_worker_destroy);
  SHARDC_IMPORT(ucp_worker_get_address);
  SHARDC_IMPORT(ucp_worker_release_address);
  SHARDC_IMPORT(ucp_worker_get_efd);
  SHARDC_IMPORT(ucp_worker_progress);
  SHARDC_IMPORT(ucp_worker_arm);
  SHARDC_IMPORT(ucp_ep_create);
  SHARDC_IMPORT(ucp_ep_close_nbx);
  SHARDC_IMPORT(ucp_stream_send_nbx);
  SHARDC_IMPORT(ucp_stream_recv_nbx);
  SHARDC_IMPORT(ucp_request_free);
  // NOLINTEND(readability-identifier-naming)

  void check(ucs_status_t status, std::string_view what) const {
    if (status != UCS_OK)
      throw failure("--transport ucx", "UCX cannot {}: {}", what, ucs_status_string(status))
          .fix("check UCX_TLS and UCX_NET_DEVICES with `ucx_info -d`, or give --transport tcp");
  }
};

class Worker final : public UcxWorker {
public:
  Worker(const Ucp &ucp, asio::io_context &loop);
  ~Worker() override;

  std::string address() const override;
  std::shared_ptr<Pipe> connect(const std::string &address) override;

private:
  class StreamPipe;

  void progressSoon();
  void progress();

  const Ucp &ucp_;
  asio::io_context &loop_;
  std::shared_ptr<ucp_context> context_;
  std::shared_ptr<ucp_worker> worker_;
  /// The worker owns the descriptor.
  asio::posix::stream_descriptor events_{loop_};
  asio::steady_timer retry_{loop_};
  bool isScheduled_ = false, isWatching_ = false;
  std::vector<std::shared_ptr<StreamPipe>> pipes_;
};

class Worker::StreamPipe final : public Pipe {
public:
  StreamPipe(Worker &owner, const std::string &address) : owner_(owner), ucp_(owner.ucp_) {
    // The link's socket tells of a peer's end, so the handler has nothing to add.
    const ucp_ep_params_t wanted{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                               UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                               UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                 .address = reinterpret_cast<const ucp_address_t *>(address.data()),
                                 .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                 .err_handler = {.cb = [](void *, ucp_ep_h, ucs_status_t) {}}};
    ucp_.check(ucp_.ucp_ep_create(owner.worker_.get(), &wanted, &end_), "reach a peer");
  }

  void readSome(asio::mutable_buffer buffer, Done done) override {
    read_ = std::move(done);
    ucp_request_param_t request{.op_attr_mask =
                                    UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                .user_data = this};
    request.cb.recv_stream = [](void *own, ucs_status_t status, size_t bytes, void *pipe) {
      auto &self = *static_cast<StreamPipe *>(pipe);
      self.ucp_.ucp_request_free(own);
      self.finish(self.read_, status, bytes);
    };
    size_t bytes = 0;
    void *const begun =
        ucp_.ucp_stream_recv_nbx(end_, buffer.data(), buffer.size(), &bytes, &request);
    if (!UCS_PTR_IS_PTR(begun))
      finish(read_, UCS_PTR_STATUS(begun), bytes);
    owner_.progressSoon();
  }

  void writeAll(llvm::ArrayRef<asio::const_buffer> buffers, Done done) override {
    written_ = std::move(done);
    pieces_.clear();
    for (const asio::const_buffer &buffer : buffers)
      pieces_.push_back({.buffer = const_cast<void *>(buffer.data()), .length = buffer.size()});
    ucp_request_param_t request{.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                UCP_OP_ATTR_FIELD_USER_DATA |
                                                UCP_OP_ATTR_FIELD_DATATYPE,
                                .datatype = ucp_dt_make_iov(),
                                .user_data = this};
    request.cb.send = [](void *own, ucs_status_t status, void *pipe) {
      auto &self = *static_cast<StreamPipe *>(pipe);
      self.ucp_.ucp_request_free(own);
      self.finish(self.written_, status, 0);
    };
    void *const begun = ucp_.ucp_stream_send_nbx(end_, pieces_.data(), pieces_.size(), &request);
    if (!UCS_PTR_IS_PTR(begun))
      finish(written_, UCS_PTR_STATUS(begun), 0);
    owner_.progressSoon();
  }

  void close() override {
    const ucp_request_param_t request{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                      .flags = UCP_EP_CLOSE_FLAG_FORCE};
    if (void *begun = ucp_.ucp_ep_close_nbx(end_, &request); UCS_PTR_IS_PTR(begun))
      ucp_.ucp_request_free(begun);
    owner_.progressSoon();
  }

  /// The callbacks own this pipe, so those that UCX never called would keep it for ever.
  void forgetCallbacks() {
    read_ = nullptr;
    written_ = nullptr;
  }

private:
  // UCX must not be called from its own callbacks.
  void finish(Done &done, ucs_status_t status, size_t bytes) {
    asio::post(owner_.loop_, [done = std::exchange(done, nullptr), status, bytes]() mutable {
      done(status == UCS_OK ? std::error_code() : make_error_code(std::errc::broken_pipe), bytes);
    });
  }

  Worker &owner_;
  const Ucp &ucp_;
  ucp_ep_h end_ = nullptr;
  Done read_, written_;
  std::vector<ucp_dt_iov_t> pieces_;
};

Worker::Worker(const Ucp &ucp, asio::io_context &loop) : ucp_(ucp), loop_(loop) {
  const ucp_params_t features{.field_mask = UCP_PARAM_FIELD_FEATURES,
                              .features = UCP_FEATURE_STREAM | UCP_FEATURE_WAKEUP};
  ucp_context_h context = nullptr;
  ucp.check(ucp.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &features, nullptr, &context),
            "start");
  context_.reset(context, ucp.ucp_cleanup);
  const ucp_worker_params_t threads{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                    .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  ucp_worker_h worker = nullptr;
  ucp.check(ucp.ucp_worker_create(context, &threads, &worker), "start a worker");
  worker_.reset(worker, ucp.ucp_worker_destroy);
  int descriptor = -1;
  ucp.check(ucp.ucp_worker_get_efd(worker, &descriptor), "wait for events");
  events_.assign(descriptor);
  progressSoon();
}

Worker::~Worker() {
  events_.release();
  while (ucp_.ucp_worker_progress(worker_.get()) != 0) {
  }
  worker_.reset();
  for (const auto &pipe : pipes_)
    pipe->forgetCallbacks();
}

std::string Worker::address() const {
  ucp_address_t *address = nullptr;
  size_t bytes = 0;
  ucp_.check(ucp_.ucp_worker_get_address(worker_.get(), &address, &bytes), "tell its address");
  const auto release =
      llvm::make_scope_exit([&] { ucp_.ucp_worker_release_address(worker_.get(), address); });
  return {reinterpret_cast<const char *>(address), bytes};
}

std::shared_ptr<Pipe> Worker::connect(const std::string &address) {
  return pipes_.emplace_back(std::make_shared<StreamPipe>(*this, address));
}

void Worker::progressSoon() {
  if (!std::exchange(isScheduled_, true))
    asio::post(loop_, [this] {
      isScheduled_ = false;
      progress();
    });
}

void Worker::progress() {
  // The worker stays busy while a peer's queue is full, and that peer may be stopped.
  constexpr std::chrono::microseconds kPauseWhileBusy{50};
  if (ucp_.ucp_worker_progress(worker_.get()) != 0) {
    progressSoon();
  } else if (ucp_.ucp_worker_arm(worker_.get()) != UCS_OK) {
    retry_.expires_after(kPauseWhileBusy);
    retry_.async_wait([this](const std::error_code &cancelled) {
      if (!cancelled)
        progressSoon();
    });
  } else if (!std::exchange(isWatching_, true)) {
    events_.async_wait(asio::posix::stream_descriptor::wait_read, [this](const std::error_code &) {
      isWatching_ = false;
      progressSoon();
    });
  }
}

} // namespace

std::unique_ptr<UcxWorker> openUcx(asio::io_context &context, const std::string &host) {
  static const Ucp ucp{.library = loadUcx(host)};
  return std::make_unique<Worker>(ucp, context);
}

} // namespace shardc::runtime
