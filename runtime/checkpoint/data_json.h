#pragma once

#include "ir/forms/json_view.h"
#include "runtime/data/files/data_record.h"

namespace llvm::json {
class OStream;
} // namespace llvm::json

/// The `data` of a manifest.
namespace shardc::runtime::checkpoint {

/// Writes the keys of an object that is open.
void writeData(llvm::json::OStream &out, const DataRecord &data);
DataRecord readData(const ir::JsonView &json);

/// The record as a whole JSON document, to send to another trainer.
std::string printData(const DataRecord &data);
DataRecord parseData(std::string_view text, const std::string &place);

} // namespace shardc::runtime::checkpoint
