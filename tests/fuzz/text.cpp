#include "ir/forms/text_form.h"
#include "tests/fuzz/fuzzing.h"

void shardc::fuzz::fuzzOne(std::string_view input) {
  const std::string printed = ir::printText(ir::parseText(input, "input.ir"));
  std::string again;
  allowRefusal([&] { again = ir::printText(ir::parseText(printed, "input.ir")); });
  if (again != printed)
    throw internalError("this does not read back as it was printed:\n{}", printed);
}
