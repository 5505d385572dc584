#include "runtime/net/listener.h"
#include "runtime/net/tls.h"
#include "tests/runtime/net/certificates.h"
#include "tests/runtime/net/helpers.h"

namespace shardc::runtime {
namespace {

using namespace test;

class MutualTls : public ::testing::Test {
protected:
  MutualTls() {
    makeCertificate(folder, "ca");
    makeCertificate(folder, "member", "ca");
    makeCertificate(folder, "outsider");
  }

  Tls read(const std::string &cert, const std::string &key, const std::string &ca) const {
    return readTls(folder.path(cert), folder.path(key), folder.path(ca));
  }
  Tls member() const { return read("member.pem", "member.key", "ca.pem"); }
  Tls outsider() const { return read("outsider.pem", "outsider.key", "outsider.pem"); }

  void startServer(std::optional<Tls> tls) {
    Listener listener({}, {.tls = std::move(tls)});
    address = listener.endpoint();
    server = std::move(listener).open({.self = kServer, .peers = {kTrainer}, .timeout = kLong},
                                      {{kTrainer, {}}});
  }

  std::unique_ptr<Channel> dial(std::optional<Tls> tls, Seconds timeout = kLong) const {
    return Listener({}, {.tls = std::move(tls)})
        .open({.self = kTrainer, .peers = {kServer}, .timeout = timeout, .sharesMemory = false},
              {{kServer, address}});
  }

  /// The callee says nothing to such a caller, which learns why only as its deadline passes.
  std::string refusalAtDeadline(std::optional<Tls> tls) const {
    const auto trainer = dial(std::move(tls), kShort);
    std::string error;
    for (int i = 0; i * kShort < kLong && error.find("last call") == std::string::npos; ++i)
      error = errorOf([&] { trainer->connect(); }, Fault::Failure);
    return error;
  }

  void expectServes(std::optional<Tls> tls) const {
    const auto trainer = dial(std::move(tls));
    trainer->connect();
    const std::string text(3 << 20, 'x');
    sendText(*trainer, kServer, "a", text);
    EXPECT_TRUE(receiveText(*server, kTrainer, "a") == text);
  }

  TempDir folder;
  Endpoint address;
  std::unique_ptr<Channel> server;
};

TEST_F(MutualTls, OneSelfSignedCertificateServesAJob) {
  startServer(outsider());
  expectServes(outsider());
}

TEST_F(MutualTls, ACallerNeedsACertificateFromTheAuthority) {
  startServer(member());
  Tls trusting = outsider();
  trusting.ca = member().ca;
  EXPECT_THAT(refusalAtDeadline(trusting), AllOf(HasSubstr("server 0"), HasSubstr("[comm] tls")));
  EXPECT_THAT(refusalAtDeadline(std::nullopt), HasSubstr("[comm] tls"));
  expectServes(member());
}

TEST_F(MutualTls, SoDoesACallee) {
  for (const std::optional<Tls> &callee : {std::optional(outsider()), std::optional<Tls>()}) {
    startServer(callee);
    EXPECT_THAT(errorOf([&] { dial(member())->connect(); }, Fault::Failure),
                AllOf(HasSubstr("server 0"), HasSubstr("no TLS, or a certificate")));
    expectServes(callee);
  }
}

TEST_F(MutualTls, ACalleeWithoutItSaysWhyItsPeerNeverJoined) {
  Listener listener({});
  address = listener.endpoint();
  server = std::move(listener).open({.self = kServer, .peers = {kTrainer}, .timeout = kShort},
                                    {{kTrainer, {}}});
  errorOf([&] { dial(member())->connect(); }, Fault::Failure);
  EXPECT_THAT(errorOf([&] { server->connect(); }, Fault::Failure), HasSubstr("it speaks TLS"));
}

TEST_F(MutualTls, FilesThatCannotWorkAreNamedBeforeAnyLink) {
  makeCertificate(folder, "onlyserver", "ca", {"-addext", "extendedKeyUsage=serverAuth"});
  folder.write("huge.pem", std::string((1 << 20) + 1, '\n'));
  const auto refusal = [&](const char *cert, const char *key, const char *ca) {
    return errorOf([&] { read(cert, key, ca); });
  };
  EXPECT_THAT(refusal("absent.pem", "member.key", "ca.pem"), HasSubstr("absent.pem"));
  EXPECT_THAT(refusal("member.key", "member.key", "ca.pem"), HasSubstr("no certificate"));
  EXPECT_THAT(refusal("member.pem", "member.pem", "ca.pem"), HasSubstr("no private key"));
  EXPECT_THAT(refusal("member.pem", "ca.key", "ca.pem"), HasSubstr("is not the key"));
  EXPECT_THAT(refusal("member.pem", "member.key", "outsider.pem"), HasSubstr("does not vouch"));
  EXPECT_THAT(refusal("onlyserver.pem", "onlyserver.key", "ca.pem"), HasSubstr("purpose"));
  EXPECT_THAT(refusal("member.pem", "member.key", "huge.pem"), HasSubstr("limit for a PEM file"));
}

} // namespace
} // namespace shardc::runtime
