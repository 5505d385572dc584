#include "ir/support/json.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/event_printer.h"
#include "tools/driver/driver.h"

namespace shardc::tools {

static void writeRows(llvm::json::OStream &json, const auto &values, size_t width) {
  for (size_t first = 0; first < values.size(); first += width)
    json.value(llvm::json::Array(llvm::ArrayRef(values).slice(first, width)));
}

void encodeCommand(const Source &source, int64_t rows) {
  const auto inputs = encodeRows(source, rows, EventPrinter().listener());
  printResult(jsonObject([&](llvm::json::OStream &json) {
    for (const runtime::OutputValues &input : inputs)
      json.attributeArray(jsonText(input.name), [&] {
        if (input.dtype == ir::DType::F32)
          writeRows(json, input.floats, input.width);
        else
          writeRows(json, input.integers, input.width);
      });
  }));
}

} // namespace shardc::tools
