#pragma once

#include "runtime/net/transport.h"

/// How a link opens: Hello, Challenge, Proof, Welcome. Each end shows that it knows the token by an
/// HMAC over both ends' random numbers, so the token never travels and no proof works twice. The
/// caller goes first, so that a stranger who calls gets nothing to guess the token from.
namespace shardc::runtime {

/// The end that dials. `options` must outlive it.
class Caller {
public:
  Caller(const ChannelOptions &options, Peer callee);

  Frame hello() const { return {.kind = FrameKind::Hello, .label = hello_}; }
  Frame prove(const Frame &challenge);
  /// Throws unless the callee knows the token too.
  void checkWelcome(const Frame &welcome) const;

private:
  const ChannelOptions &options_;
  std::string hello_, transcript_;
};

/// The end that listens. `options` must outlive it.
class Callee {
public:
  explicit Callee(const ChannelOptions &options) : options_(options) {}

  /// Answers a Hello with a Challenge, and a Proof with a Welcome, or with NotYet if the caller is
  /// in a later generation. Throws, with the reason to refuse the caller as the cause; its fault is
  /// Fault::Peer if the caller is in an earlier one.
  Frame answer(const Frame &frame);

  /// The peer that the caller claims to be, if that peer is expected to call. Only a Welcome
  /// confirms the claim.
  std::optional<Peer> caller() const;

private:
  Frame challenge(const Frame &hello);
  Frame judge(const Frame &proof) const;

  const ChannelOptions &options_;
  std::string callerName_, transcript_;
  int64_t callerGeneration_ = 0;
  bool callerHasToken_ = false;
};

} // namespace shardc::runtime
