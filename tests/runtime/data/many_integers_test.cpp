// Four or more integer columns of one input are read at once where their cells are short.
#include "tests/runtime/data/reading.h"

namespace shardc::test {
namespace {

constexpr const char *kFiveIds = "id = { columns = ['a', 'b', 'c', 'd', 'e'] }";

TEST(ManyIntegers, HaveTheirValuesAtEveryLengthAndInAnyOrderOfColumns) {
  EXPECT_THAT(
      DataJob(kFiveIds)
          .read("e,d,c,b,a\n1,22,333,4444,55555\n"
                "0,007,666666,7777777,99999999\n"
                "1,2,123456789,4,5\n")
          .ids,
      ElementsAre(55555, 4444, 333, 22, 1, 99999999, 7777777, 666666, 7, 0, 5, 4, 123456789, 2, 1));
}

TEST(ManyIntegers, LeaveAnyOtherCellToTheFullParser) {
  const DataJob job(kFiveIds);
  EXPECT_THAT(job.read("a,b,c,d,e\n-1,2,3,4,5\n1,2,3,4,5.0\n1, 2 ,\"3\",4,5\n").ids,
              ElementsAre(-1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 1, 2, 3, 4, 5));
  // '/' and ':' are the digits' neighbours in ASCII.
  for (const char *row : {"1/,2,3,4,5", "1,2,3,4,:5", "1,2,,4,5", "1,2,3,\xC3\xA9,5"})
    EXPECT_THAT(job.refusal(fmt::format("a,b,c,d,e\n{}\n", row)), HasSubstr("data.csv:2")) << row;
}

TEST(ManyIntegers, AreStillClipped) {
  EXPECT_THAT(DataJob("id = { columns = ['a', 'b', 'c', 'd'], clip = [2, 3] }")
                  .read("a,b,c,d\n1,2,3,4\n")
                  .ids,
              ElementsAre(2, 2, 3, 3));
}

} // namespace
} // namespace shardc::test
