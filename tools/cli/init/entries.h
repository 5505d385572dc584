#pragma once

#include "tools/cli/init/choice.h"

/// The keys with which `init` turns the chosen columns into the model's ids, numbers and labels.
namespace shardc::tools {

/// What one entry of [data.inputs] says besides its columns, and why.
struct EntryKeys {
  std::vector<std::string> keys, reasons;
  /// What the user must settle before the job may run, or empty.
  std::string doubt;
};

struct TableKeys {
  bool isHashed = false;
  std::optional<int64_t> paddingId;
};

struct JobEntries {
  /// One entry for each choice.
  std::vector<EntryKeys> inputs;
  /// By name, the embedding tables that need a section.
  std::map<std::string, TableKeys> tables;
};

JobEntries writeEntries(const ModelNeeds &model, const std::vector<Choice> &choices,
                        ir::DataFormat format);

} // namespace shardc::tools
