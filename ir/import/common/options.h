#pragma once

#include "ir/core/module.h"
#include "ir/support/error.h"

#include <cstdint>
#include <map>
#include <string>

namespace shardc::ir {

struct ImportOptions {
  /// How many columns the job gives each input. That fixes one symbolic dimension after the first.
  std::map<std::string, int64_t> inputWidths;
  /// For a Paddle program: its startup program, and its saved variables. Either may be empty, and
  /// both must be for any other model.
  std::string startup, savedVariables;
  /// The job that the model is read for, or null.
  const Job *job = nullptr;
  /// Whether training starts from the model as it is read. Scoring and resuming do not.
  bool startsTraining = false;

  /// Reports a model that would not train as its author meant: throws if `startsTraining`, and else
  /// warns.
  void refuseToTrain(const Error &error) const;
  /// Whether the job may feed this integer input with ids of 64 bits, whatever its declared type.
  bool feedsWideIds(const std::string &input) const;
  /// The job's section for a table, or null.
  const TableSpec *findTable(const std::string &name) const;
};

} // namespace shardc::ir
