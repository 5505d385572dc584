#pragma once

#include "runtime/data/arrow/module.h"

namespace shardc::runtime::columnar {

std::unique_ptr<Writer> makeParquetWriter(std::vector<OutputColumn> columns,
                                          std::function<void(std::string_view)> write);

} // namespace shardc::runtime::columnar
