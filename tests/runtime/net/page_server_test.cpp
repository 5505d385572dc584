#include "runtime/net/page_server.h"
#include "tests/runtime/net/raw_call.h"

#include <list>

namespace shardc::runtime {
namespace {

using namespace test;

class OnePage : public ::testing::Test {
protected:
  std::string answerTo(const std::string &request) const {
    const RawCall call(server.endpoint());
    call.write(request);
    return call.readToEnd();
  }

  PageServer server{{}, {.path = "/a", .contentType = "text/plain", .text = [] { return "hi"; }}};
};

TEST_F(OnePage, IsServedAtItsPathAlone) {
  EXPECT_EQ(answerTo("GET /a?x=1 HTTP/1.1\r\nHost: h\r\n\r\n"),
            "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 2\r\n"
            "Connection: close\r\n\r\nhi");
  for (const char *line : {"GET /ab HTTP/1.1", "PUT /a HTTP/1.1", "GET"})
    EXPECT_THAT(answerTo(std::string(line) + "\r\n\r\n"), HasSubstr(" 404 "));
}

TEST_F(OnePage, OutlastsSilentAndEndlessCallers) {
  std::list<RawCall> silent;
  for (int i = 0; i < 20; ++i)
    silent.emplace_back(server.endpoint());
  EXPECT_EQ(silent.front().readToEnd(), "");
  EXPECT_EQ(answerTo(std::string(20'000, 'x')), "");
  EXPECT_THAT(answerTo("GET /a HTTP/1.0\r\n\r\n"), HasSubstr(" 200 "));
}

} // namespace
} // namespace shardc::runtime
