#include "ir/import/paddle/importer.h"
#include "ir/import/paddle/pairs.h"
#include "ir/import/paddle/reader.h"
#include "ir/import/paddle/summary.h"
#include "tests/fuzz/fuzzing.h"

/// A program, and then perhaps its startup program.
void shardc::fuzz::fuzzOne(std::string_view input) {
  const std::vector<std::string_view> parts = partsOf(input);
  const ir::paddle::Program program = ir::paddle::readProgram(parts[0], "main.pdmodel");
  allowRefusal([&] { ir::paddle::summarize(program); });
  allowRefusal([&] { ir::paddle::pairsOf(program); });
  ir::paddle::importProgram(
      program, {.startup = parts.size() > 1 ? writeScratch("startup.pdmodel", parts[1]) : ""});
}
