#include "runtime/net/fingerprint.h"
#include "runtime/net/handshake.h"
#include "tests/runtime/net/helpers.h"

#include <llvm/ADT/StringExtras.h>

namespace shardc::runtime {
namespace {

using namespace test;

class Handshake : public ::testing::Test {
protected:
  /// The callee's last word.
  Frame shake(Peer called = kServer) {
    Caller caller(dialler, called);
    Callee callee(listener);
    const Frame challenge = callee.answer(caller.hello()), proof = caller.prove(challenge);
    Frame reply = callee.answer(proof);
    transcript = caller.hello().label + challenge.label + proof.label + reply.label;
    if (reply.kind == FrameKind::Welcome) {
      caller.checkWelcome(reply);
      EXPECT_EQ(callee.caller(), dialler.self);
    }
    return reply;
  }

  std::string refusal(Peer called = kServer) {
    return errorOf([&] { shake(called); }, Fault::Failure);
  }

  ChannelOptions dialler{.self = kTrainer, .jobId = "a", .security = {.token = "open sesame"}};
  ChannelOptions listener{
      .self = kServer, .peers = {kTrainer}, .jobId = "a", .security = {.token = "open sesame"}};
  std::string transcript;
};

TEST_F(Handshake, ProvesTheTokenWithoutSendingIt) {
  EXPECT_EQ(shake().kind, FrameKind::Welcome);
  EXPECT_THAT(transcript,
              AllOf(Not(HasSubstr("sesame")), Not(HasSubstr(llvm::toHex("open sesame")))));
}

TEST_F(Handshake, AdmitsOnlyAnExpectedCaller) {
  EXPECT_THAT(refusal(Peer::server(1)), HasSubstr("it is server 0"));
  dialler.self = kOther;
  EXPECT_THAT(refusal(), HasSubstr("no call"));
  dialler.jobId = "b";
  EXPECT_THAT(refusal(), HasSubstr("another job"));
}

TEST_F(Handshake, RefusesAMalformedHello) {
  const auto answerTo = [&](std::string label) {
    const Frame hello{.kind = FrameKind::Hello, .label = std::move(label)};
    return errorOf([&] { Callee(listener).answer(hello); }, Fault::Failure);
  };
  EXPECT_THAT(answerTo(R"({"version": 99})"), HasSubstr("not 99"));
  EXPECT_THAT(answerTo("{"), HasSubstr("handshake"));
  EXPECT_THAT(answerTo(std::string(kMaxLabelBytes, '[')), HasSubstr("handshake"));
}

TEST_F(Handshake, NamesAWrongTokenAndKeepsThePlanToItself) {
  listener.fingerprint = {{"the rate", "0.125"}};
  dialler.security.token = "open barley";
  EXPECT_THAT(refusal(), AllOf(HasSubstr("different values of SHARDC_TOKEN"),
                               Not(HasSubstr("0.125")), Not(HasSubstr("open"))));
  dialler.security.token = "";
  EXPECT_THAT(refusal(), HasSubstr("trainer 0 has no SHARDC_TOKEN"));
  std::swap(dialler.security, listener.security);
  EXPECT_THAT(refusal(), HasSubstr("server 0 has no SHARDC_TOKEN"));
}

TEST_F(Handshake, AProofWorksOnceAndInOneDirection) {
  Caller caller(dialler, kServer);
  const Frame proof = caller.prove(Callee(listener).answer(caller.hello()));
  Callee again(listener);
  again.answer(caller.hello());
  EXPECT_THAT(errorOf([&] { again.answer(proof); }, Fault::Failure), HasSubstr("token is wrong"));
  const Frame echoed{.kind = FrameKind::Welcome, .label = proof.label};
  EXPECT_THAT(errorOf([&] { caller.checkWelcome(echoed); }, Fault::Failure),
              HasSubstr("does not know the job's token"));
}

TEST_F(Handshake, SaysWhatDiffersEvenToARoleThatItDoesNotExpect) {
  listener.fingerprint = {{"--trainers", "1"}, {"the plan", "#1"}, {"the data", "2 files"}};
  dialler.fingerprint = {{"--trainers", "2"}, {"the plan", "#2"}, {"the data", ""}, {"l2", "3"}};
  dialler.self = kOther;
  EXPECT_THAT(refusal(), HasSubstr("jobs: --trainers is 1 for server 0 but 2 for trainer 1; l2 is "
                                   "not given for server 0 but 3 for trainer 1\n"));
  dialler.fingerprint = listener.fingerprint;
  dialler.fingerprint["the plan"] = "#2";
  EXPECT_THAT(refusal(), HasSubstr("server 0 and trainer 1 differ in the plan\n"));
}

TEST_F(Handshake, AnEarlierGenerationIsStaleAndALaterOneWaits) {
  dialler.generation = 2;
  EXPECT_EQ(shake().kind, FrameKind::NotYet);
  listener.generation = 3;
  EXPECT_THAT(errorOf([&] { shake(); }, Fault::Peer),
              AllOf(HasSubstr("stale"), HasSubstr("generation 2")));
}

TEST(Fingerprint, IsRefusedWhereverItIsTruncated) {
  const Fingerprint one{{std::string("a\0b", 3), "value"}};
  const std::string bytes = encodeFingerprint(one);
  EXPECT_EQ(decodeFingerprint(bytes), one);
  for (size_t size = 1; size < bytes.size(); ++size)
    EXPECT_EQ(decodeFingerprint(bytes.substr(0, size)), std::nullopt) << size;
}

} // namespace
} // namespace shardc::runtime
