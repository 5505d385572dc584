// Each tests/passes/golden/PASS/CASE.ir names its passes in a comment. They must give
// CASE.expected, which is a module or an error, or leave the module as it is if the case says
// "expect: unchanged".
#include "ir/forms/text_form.h"
#include "passes/pipeline.h"
#include "tests/support/testing.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <filesystem>
#include <map>
#include <set>

namespace shardc::test {
namespace {

namespace fs = std::filesystem;

/// Each case's name is "PASS/CASE".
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

ir::Module inputOf(const std::string &name) {
  return ir::parseText(readText(fileOf(name, ".ir")), fs::path(name).filename().string() + ".ir");
}

std::vector<passes::Pass> passesOf(const std::string &name) {
  const std::string text = readText(fileOf(name, ".ir"));
  std::vector<std::string> names;
  for (const llvm::StringRef pass :
       llvm::split(llvm::StringRef(text).split("// passes: ").second.split('\n').first, ','))
    names.push_back(pass.str());
  return passes::passesNamed(names);
}

class Golden : public testing::TestWithParam<std::string> {};

TEST_P(Golden, Matches) {
  ir::Module module = inputOf(GetParam());
  const std::string expected =
      expectsNoChange(GetParam()) ? printText(module) : readText(fileOf(GetParam(), ".expected"));
  try {
    passes::runPasses(module, passesOf(GetParam()));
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

enum class PassEffect : uint8_t { Changes, Declines, Refuses };

/// Runs a case up to the pass that its folder names, and observes what that one pass does. Empty if
/// the case never runs the pass. An error in an earlier pass fails the test.
std::optional<PassEffect> observe(const std::string &name) {
  ir::Module module = inputOf(name);
  for (const passes::Pass &pass : passesOf(name)) {
    if (pass.name != fs::path(name).parent_path()) {
      passes::runPasses(module, pass);
      continue;
    }
    const std::string before = printText(module);
    try {
      pass.run(module);
    } catch (const Error &) {
      return PassEffect::Refuses;
    }
    return printText(module) == before ? PassEffect::Declines : PassEffect::Changes;
  }
  return std::nullopt;
}

TEST(GoldenFiles, ShowEveryPassBothWorkingAndDeclining) {
  std::map<std::string, std::set<PassEffect>, std::less<>> effects;
  for (const std::string &name : allCases())
    if (const std::optional<PassEffect> effect = observe(name))
      effects[fs::path(name).parent_path()].insert(*effect);
  for (const passes::Pass &pass : passes::allPasses()) {
    const std::set<PassEffect> &seen = effects[std::string(pass.name)];
    if (pass.name == "verify-cluster") // Its work is to refuse, and it never changes a module.
      EXPECT_THAT(seen, ElementsAre(PassEffect::Declines, PassEffect::Refuses));
    else
      EXPECT_TRUE(seen.contains(PassEffect::Changes) && seen.size() > 1) << pass.name;
  }
}

TEST(GoldenFiles, DeclineOrRefuseIfTheirNamesSaySo) {
  for (const std::string &name : allCases()) {
    const std::string file = fs::path(name).filename();
    if (file.starts_with("declines_") || file.starts_with("refuses_")) {
      EXPECT_EQ(observe(name),
                file.starts_with("declines_") ? PassEffect::Declines : PassEffect::Refuses)
          << name;
    }
  }
}

} // namespace
} // namespace shardc::test
