#pragma once

#include "runtime/executor/device.h"
#include "runtime/net/collective/collective.h"

#include <map>
#include <memory>
#include <string>

namespace shardc::test {

/// A device that remembers what its collective had sent when it closed, and on which edges.
class CountingDevice final : public runtime::Device {
public:
  explicit CountingDevice(std::unique_ptr<Device> inner) : inner_(std::move(inner)) {}

  runtime::Traffic sent() const { return sent_; }
  /// How often each collective or send was started.
  const std::map<std::string, int> &calls() const { return calls_; }

  std::unique_ptr<runtime::Collective>
  openCollective(const runtime::CollectiveSetup &setup) override {
    return std::make_unique<Counter>(inner_->openCollective(setup), *this);
  }

  runtime::Allocation allocate(size_t bytes) override { return inner_->allocate(bytes); }
  void startDownload(void *host, const void *from, size_t bytes) override {
    inner_->startDownload(host, from, bytes);
  }
  void copy(void *to, const void *from, size_t bytes) override { inner_->copy(to, from, bytes); }
  runtime::Kernel makeKernel(const runtime::KernelSite &site) override {
    return inner_->makeKernel(site);
  }
  runtime::ThreadPool &hostThreads() override { return inner_->hostThreads(); }
  ir::DeviceKind kind() const override { return inner_->kind(); }
  runtime::PinnedBatch pin(size_t bytes) override { return inner_->pin(bytes); }
  void beginRun(const ir::Program &program, runtime::PinnedBatch *batch) override {
    inner_->beginRun(program, batch);
  }
  void endRun() override { inner_->endRun(); }
  void finishDownloads() override { inner_->finishDownloads(); }
  void cancelDownloads() override { inner_->cancelDownloads(); }
  void fetchParameters() override { inner_->fetchParameters(); }

private:
  class Counter final : public runtime::Collective {
  public:
    Counter(std::unique_ptr<Collective> inner, CountingDevice &device)
        : inner_(std::move(inner)), device_(device) {}

    void close() override {
      inner_->close();
      device_.sent_ = sent();
    }

    Ticket startAllReduce(std::string_view edge, void *values, int64_t elements,
                          ir::DType dtype) override {
      count(edge);
      return inner_->startAllReduce(edge, values, elements, dtype);
    }
    void wait(Ticket ticket) override { inner_->wait(ticket); }
    void allGather(std::string_view edge, const void *own, void *all,
                   llvm::ArrayRef<int64_t> bytes) override {
      count(edge);
      inner_->allGather(edge, own, all, bytes);
    }
    void allGatherSizes(std::string_view edge, llvm::ArrayRef<int64_t> own,
                        llvm::MutableArrayRef<int64_t> all) override {
      count(edge);
      inner_->allGatherSizes(edge, own, all);
    }
    void allToAll(std::string_view edge, llvm::ArrayRef<runtime::Exchange> exchanges) override {
      count(edge);
      inner_->allToAll(edge, exchanges);
    }
    void allToAllOnHost(std::string_view edge,
                        llvm::ArrayRef<runtime::Exchange> exchanges) override {
      count(edge);
      inner_->allToAllOnHost(edge, exchanges);
    }
    void send(std::string_view edge, int to, const void *data, int64_t bytes) override {
      count(edge);
      inner_->send(edge, to, data, bytes);
    }
    void receive(std::string_view edge, int from, void *data, int64_t bytes) override {
      inner_->receive(edge, from, data, bytes);
    }
    runtime::Traffic sent() const override { return inner_->sent(); }

  private:
    void count(std::string_view edge) { ++device_.calls_[std::string(edge)]; }

    std::unique_ptr<Collective> inner_;
    CountingDevice &device_;
  };

  std::unique_ptr<Device> inner_;
  runtime::Traffic sent_;
  std::map<std::string, int> calls_;
};

} // namespace shardc::test
