// Each tests/passes/golden/PASS/CASE.ir names its passes in a comment. They must give
// CASE.expected, which is a module or an error, or leave the module as it is if the case says
// "expect: unchanged".
#include "ir/forms/text_form.h"
#include "passes/pipeline.h"
#include "tests/support/testing.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <filesystem>

namespace shardc::test {
namespace {

namespace fs = std::filesystem;

/// As "PASS/CASE".
std::vector<std::string> allCases() {
  const fs::path root = sourcePath("tests/passes/golden");
  std::vector<std::string> cases;
  for (const fs::directory_entry &entry : fs::recursive_directory_iterator(root))
    if (entry.path().extension() == ".ir")
      cases.push_back(entry.path().lexically_relative(root).replace_extension());
  std::ranges::sort(cases);
  return cases;
}

std::string fileOf(const std::string &name, const char *extension) {
  return sourcePath("tests/passes/golden/" + name + extension);
}

bool expectsNoChange(const std::string &name) {
  return llvm::StringRef(readText(fileOf(name, ".ir"))).contains("// expect: unchanged\n");
}

std::vector<passes::Pass> passesOf(llvm::StringRef text) {
  std::vector<std::string> names;
  for (const llvm::StringRef name :
       llvm::split(text.split("// passes: ").second.split('\n').first, ','))
    names.push_back(name.str());
  return passes::passesNamed(names);
}

class Golden : public testing::TestWithParam<std::string> {};

TEST_P(Golden, Matches) {
  const std::string input = readText(fileOf(GetParam(), ".ir"));
  ir::Module module = ir::parseText(input, fs::path(GetParam()).filename().string() + ".ir");
  const std::string expected =
      expectsNoChange(GetParam()) ? printText(module) : readText(fileOf(GetParam(), ".expected"));
  try {
    passes::runPasses(module, passesOf(input));
  } catch (const Error &error) {
    EXPECT_EQ(std::string(error.what()) + "\n", expected);
    EXPECT_EQ(error.exitStatus(), 2);
    return;
  }
  EXPECT_EQ(printText(module), expected);
  EXPECT_EQ(printText(ir::parseText(expected, "expected")), expected);
}

INSTANTIATE_TEST_SUITE_P(Passes, Golden, testing::ValuesIn(allCases()), [](const auto &info) {
  std::string name = info.param;
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  return name;
});

TEST(GoldenFiles, ShowEveryPassBothWorkingAndDeclining) {
  for (const passes::Pass &pass : passes::allPasses()) {
    bool works = false, declines = false;
    for (const std::string &name : allCases()) {
      if (fs::path(name).parent_path() != pass.name)
        continue;
      const bool isError =
          !expectsNoChange(name) && !ir::looksLikeText(readText(fileOf(name, ".expected")));
      works |= !isError;
      declines |= isError || expectsNoChange(name) || llvm::StringRef(name).contains("declines");
    }
    EXPECT_TRUE(works && declines) << pass.name;
  }
}

} // namespace
} // namespace shardc::test
