// Quotes, escapes and doubled separators.
#include "tests/runtime/data/reading.h"

namespace shardc::test {
namespace {

constexpr const char *kTextAndNumber =
    "id = { columns = 'text', hash = true }\nx = { columns = 'x' }";

/// Expects the rows to have these texts, and the numbers from 1.
void expectTexts(const Epoch &epoch, std::initializer_list<std::string_view> texts) {
  Epoch expected;
  for (const std::string_view text : texts) {
    expected.ids.push_back(
        static_cast<int64_t>(runtime::hashText(text, runtime::hashSeed("text"))));
    expected.values.push_back(static_cast<double>(expected.ids.size()));
  }
  EXPECT_EQ(epoch.ids, expected.ids);
  EXPECT_EQ(epoch.values, expected.values);
}

TEST(StrayQuotes, ThatSwallowRowsAreAnErrorEvenWithSkip) {
  for (const char *text :
       {"text\tx\n\"Best of\t1\nOslo\t2\nVinyl 12\"\t3\nBern\t4\n",
        "text,x\r\n\"Best of,1\r\nVinyl 12\",2\r\n", "x,text\n1,\"Best of\n2,12\" nail\n3,Bern\n"})
    for (const char *keys : {"", "on_bad_row = 'skip'"})
      EXPECT_THAT(DataJob(kTextAndNumber, keys).refusal(text),
                  AllOf(HasSubstr("data.csv:2: error"), HasSubstr("quote = \"\"")))
          << text;
}

TEST(StrayQuotes, AreTextWithoutQuoting) {
  expectTexts(
      DataJob(kTextAndNumber, "quote = ''").read("text\tx\n\"Best of\t1\n\"\"\t2\n12\"\t3\n"),
      {"\"Best of", "\"\"", "12\""});
}

TEST(Quotes, ProseOfSeveralLinesIsOneCell) {
  expectTexts(DataJob(kTextAndNumber).read("text,x\n\"well, yes\nand no\",1\n\"a,b\nc,d\ne\",2\n"),
              {"well, yes\nand no", "a,b\nc,d\ne"});
}

TEST(Quotes, MayBeAnotherCharacter) {
  expectTexts(
      DataJob(kTextAndNumber, "quote = \"'\"").read("text,x\n'a,b',1\n'it''s',2\n\"c,3\n'd',4"),
      {"a,b", "it's", "\"c", "d"});
}

TEST(Escapes, AreNamedByTheErrorAndThenRead) {
  const DataJob plain(kTextAndNumber), escaping(kTextAndNumber, R"(escape = '\')");
  for (const auto &[cell, text] : std::initializer_list<std::pair<const char *, const char *>>{
           {R"("the \"big\" apple")", R"(the "big" apple)"},
           {R"("a \"b\", c")", R"(a "b", c)"},
           {R"("12\"")", R"(12")"},
           {R"("\", b\\")", R"(", b\)"}}) {
    const std::string file = fmt::format("text,x\n{},1\n", cell);
    EXPECT_THAT(plain.refusal(file), HasSubstr(R"(set escape = "\\")")) << cell;
    expectTexts(escaping.read(file), {text});
  }
  expectTexts(escaping.read("text,x\na\\,b,1\n\\N,2\n\"c\"\"d\",3\ne\\\nf,4\n"),
              {"a,b", "\\N", "c\"d", "e\nf"});
  expectTexts(plain.read("text,x\n\"C:\\\",1\n"), {"C:\\"});
}

TEST(Escapes, SurviveBufferBoundaries) {
  std::string text = "note,n\n";
  Ids expected;
  for (int n = 0; n < 40'000; ++n) {
    text += fmt::format("\"{}\\\"\n\\\\\",{}\n", std::string(n % 13, 'x'), n);
    expected.push_back(n);
  }
  EXPECT_EQ(DataJob("id = { columns = 'n' }", R"(escape = '\')").read(text).ids, expected);
}

TEST(DoubledSeparators, AreFoundAsMovieLensWritesThem) {
  const DataJob job(kTextAndNumber, "columns = ['x', 'text', 'genres']");
  expectTexts(job.read("1::Up::Drama\n2::::\n"), {"Up", ""});
  expectTexts(job.read("1::Toy Story::A|B|C\n2::Alien: Two, The::D\n3::\"x::y\"::E\n"),
              {"Toy Story", "Alien: Two, The", "x::y"});
  expectTexts(DataJob(kTextAndNumber).read("x::text\n1::a:b\n"), {"a:b"});
  expectTexts(job.read("1,std::a,b::c\n2,Up,d\n"), {"std::a", "Up"});
  EXPECT_THAT(job.refusal("1::Up::Drama\n2::Up\n"), HasSubstr("data.csv:2: error: this row has 2"));
  expectTexts(DataJob(kTextAndNumber, "separator = '||'").read("x||text\n1||a|b\n"), {"a|b"});
}

TEST(Dialects, TheKeysAreChecked) {
  for (const char *keys : {"quote = 'ab'", "quote = ','", "escape = 'n'", "separator = ':;'"})
    EXPECT_THAT(errorOf([&] { DataJob("", keys); }), HasSubstr("must be one")) << keys;
  EXPECT_THAT(errorOf([] { DataJob("", "format = 'libsvm'\nquote = ''"); }),
              HasSubstr("does nothing"));
}

TEST(BlankLines, AreRowsInAFileOfOneColumn) {
  EXPECT_THAT(DataJob("x = { columns = 'a', missing = 9 }").read("\na\n\n1\n\r\n2\n\n").values,
              ElementsAre(9, 1, 9, 2, 9));
  const DataJob job("x = { columns = 'a' }");
  EXPECT_THAT(job.refusal("a\n1\n\n2\n"), HasSubstr("data.csv:3: error: column 'a' is empty"));
  EXPECT_THAT(job.read("a\n1\n\n\n").values, ElementsAre(1));
}

} // namespace
} // namespace shardc::test
