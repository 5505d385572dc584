#include "runtime/net/handshake.h"

#include "runtime/net/fingerprint.h"
#include "runtime/net/wire.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <algorithm>

namespace shardc::runtime {
namespace {

constexpr size_t kNonceBytes = 32, kMacBytes = 32, kMaxRoleNameBytes = 32;

std::string freshNonce() {
  std::string nonce(kNonceBytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char *>(nonce.data()), kNonceBytes) != 1)
    throw failure("", "the system gives no random numbers").fix("check OpenSSL's configuration");
  return nonce;
}

/// `end` differs between caller and callee, so that neither can replay the other's proof.
std::string macOf(const std::string &token, std::string_view end, const std::string &transcript) {
  const std::string text = std::string(end) + transcript;
  std::string mac(kMacBytes, '\0');
  if (HMAC(EVP_sha256(), token.data(), static_cast<int>(token.size()),
           reinterpret_cast<const unsigned char *>(text.data()), text.size(),
           reinterpret_cast<unsigned char *>(mac.data()), nullptr) == nullptr)
    throw failure("", "OpenSSL cannot compute HMAC-SHA256").fix("check OpenSSL's configuration");
  return mac;
}

bool isSameMac(std::string_view given, const std::string &right) {
  return given.size() == kMacBytes && CRYPTO_memcmp(given.data(), right.data(), kMacBytes) == 0;
}

std::optional<llvm::json::Value> parseHello(const Frame &hello) {
  // The parser recurses, and a Hello is flat.
  const auto opens = [](char c) { return c == '[' || c == '{'; };
  if (hello.kind != FrameKind::Hello || std::ranges::count_if(hello.label, opens) != 1)
    return std::nullopt;
  return llvm::expectedToOptional(llvm::json::parse(hello.label));
}

} // namespace

Caller::Caller(const ChannelOptions &options, Peer callee) : options_(options) {
  llvm::json::Object fields;
  fields["version"] = kWireVersion;
  fields["job"] = llvm::toHex(options.jobId); // JSON cannot hold every byte.
  fields["generation"] = options.generation;
  fields["from"] = options.self.name();
  fields["to"] = callee.name();
  fields["has_token"] = !options.security.token.empty();
  fields["nonce"] = llvm::toHex(freshNonce());
  hello_ = llvm::formatv("{0}", llvm::json::Value(std::move(fields)));
}

Frame Caller::prove(const Frame &challenge) {
  if (challenge.label.size() != kNonceBytes || !transcript_.empty())
    throw protocolError("its challenge is malformed or out of turn");
  const std::string fingerprint = encodeFingerprint(options_.fingerprint);
  transcript_ = hello_ + challenge.label + fingerprint;
  return {.kind = FrameKind::Proof,
          .label = macOf(options_.security.token, "caller", transcript_) + fingerprint};
}

void Caller::checkWelcome(const Frame &welcome) const {
  if (welcome.kind != FrameKind::Welcome || transcript_.empty())
    throw protocolError("a frame came out of turn");
  if (!isSameMac(welcome.label, macOf(options_.security.token, "callee", transcript_)))
    throw protocolError("it does not know the job's token");
}

Frame Callee::answer(const Frame &frame) {
  return transcript_.empty() ? challenge(frame) : judge(frame);
}

std::optional<Peer> Callee::caller() const {
  for (const Peer peer : options_.peers)
    if (peer > options_.self && peer.name() == callerName_)
      return peer;
  return std::nullopt;
}

Frame Callee::challenge(const Frame &hello) {
  const std::optional<llvm::json::Value> parsed = parseHello(hello);
  const llvm::json::Object *fields = parsed ? parsed->getAsObject() : nullptr;
  if (fields == nullptr)
    throw protocolError("it expected a handshake");
  const auto text = [&](const char *key) { return fields->getString(key).value_or("").str(); };
  callerName_ = text("from").substr(0, kMaxRoleNameBytes);
  callerGeneration_ = fields->getInteger("generation").value_or(0);
  callerHasToken_ = fields->getBoolean("has_token").value_or(false);

  if (const int64_t version = fields->getInteger("version").value_or(0); version != kWireVersion)
    throw protocolError(fmt::format("it speaks wire version {}, not {}", kWireVersion, version));
  if (text("job") != llvm::toHex(options_.jobId))
    throw protocolError("it belongs to another job");
  if (text("to") != options_.self.name())
    throw protocolError(fmt::format("it is {}", options_.self.name()));
  const std::string nonce = freshNonce();
  transcript_ = hello.label + nonce;
  return {.kind = FrameKind::Challenge, .label = nonce};
}

Frame Callee::judge(const Frame &proof) const {
  if (proof.kind != FrameKind::Proof || proof.label.size() < kMacBytes)
    throw protocolError("it expected a proof of the token");
  const std::string &token = options_.security.token;
  const std::string self = options_.self.name();
  const std::string encoded = proof.label.substr(kMacBytes), transcript = transcript_ + encoded;
  if (!isSameMac(proof.label.substr(0, kMacBytes), macOf(token, "caller", transcript))) {
    if (callerHasToken_ && !token.empty())
      throw protocolError("the token is wrong: the two have different values of SHARDC_TOKEN");
    throw protocolError(fmt::format("the token is wrong: {} has no SHARDC_TOKEN",
                                    token.empty() ? self : callerName_));
  }

  const std::optional<Fingerprint> fingerprint = decodeFingerprint(encoded);
  if (!fingerprint)
    throw protocolError("the plan's fingerprint is malformed");
  const std::string differences =
      describeDifferences(options_.fingerprint, self, *fingerprint, callerName_);
  if (!differences.empty())
    throw protocolError("they run different jobs: " + differences);
  if (!caller())
    throw protocolError("it expects no call from this role");
  if (callerGeneration_ < options_.generation)
    throw Error(Fault::Peer, "",
                fmt::format("the call is stale: {} is in generation {}, but the job has "
                            "restarted and is in generation {}",
                            callerName_, callerGeneration_, options_.generation))
        .fix("start that role again");
  if (callerGeneration_ > options_.generation)
    return {.kind = FrameKind::NotYet,
            .label = fmt::format("it is still in generation {}", options_.generation)};
  return {.kind = FrameKind::Welcome, .label = macOf(token, "callee", transcript)};
}

} // namespace shardc::runtime
