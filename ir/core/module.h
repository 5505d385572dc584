#pragma once

#include "ir/core/cluster.h"
#include "ir/core/comm_context.h"
#include "ir/core/job.h"
#include "ir/core/named_list.h"
#include "ir/core/program.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardc::ir {

/// A named way of doing something, with its numbers. An empty `kind` means that none is given.
struct Recipe {
  std::string kind;
  std::map<std::string, double> settings;

  bool operator==(const Recipe &) const = default;
};

/// Named f32 state that ops read and update.
struct Parameter {
  std::string name;
  Shape shape; ///< Static.
  bool frozen = false;
  /// Only ever read and updated by row. Set by dedup-ids.
  bool isTable = false;
  /// A table with a row for each 64-bit id, made on first use. Its first size means nothing.
  bool isHashed = false;
  /// The model asks that every row be updated, so this is never a table.
  bool staysDense = false;
  /// Draws the values that `initial` lacks: "constant" (value), "uniform" (low, high), "normal"
  /// (mean, std) or "truncated_normal" (the same, cut at two deviations).
  Recipe initializer;
  /// The model's own update rule, as an op's name and settings. The job's keys override it.
  Recipe update;
  /// The optimizer's values for each element, such as Adam's moments. They start at zero.
  Strings state;
  /// The optimizer's single values for each row of a table. They start at zero too.
  Strings rowState;
  /// Of a hashed table: the most rows that it keeps, or 0 for no limit.
  int64_t maxRows = 0;
  /// Of a hashed table: the sighting at which an id gets a row.
  int64_t admitAfter = 1;
  /// Empty where only the graph is kept, as in a checkpoint.
  Bytes initial;
  /// Of a hashed table: the ascending u64 ids of the rows in `initial`.
  Bytes initialIds;

  int64_t elements() const { return staticProduct(shape); }
  /// A table's height and the elements in each of its rows.
  int64_t rows() const { return shape.front().factor; }
  int64_t width() const { return elements() / rows(); }
  bool operator==(const Parameter &) const = default;
};

/// A run-time size, with the most that it is expected to be. `bound` may use an earlier symbol.
struct Symbol {
  std::string name;
  Dim bound;

  bool operator==(const Symbol &) const = default;
};

/// A model, a plan, or anything between: the passes fill it in step by step.
struct Module {
  std::string file; ///< Where it was read from, for errors. Never stored.
  std::optional<Job> job;
  Cluster cluster;
  NamedList<Symbol> symbols;
  NamedList<Parameter> parameters;
  std::vector<Group> groups;
  NamedList<CommContext> contexts;
  std::vector<Program> programs;

  /// Null where there is none.
  const Parameter *findParameter(std::string_view name) const;
  Parameter *findParameter(std::string_view name);
  const CommContext *findContext(std::string_view name) const;
  const Symbol *findSymbol(std::string_view name) const;
  const Program *findProgram(Role role, std::string_view phase, int rank = 0) const;
  Program *findProgram(Role role, std::string_view phase, int rank = 0);

  /// For names that the verifier has checked.
  const Parameter &parameter(std::string_view name) const;
  const CommContext &context(std::string_view name) const;

  /// Declares a symbol named `prefix` and a free number. The numbers count up from 0.
  std::string addSymbol(std::string_view prefix, Dim bound);
  /// The most that `dim` is expected to be. An undeclared symbol counts as 1.
  int64_t bound(const Dim &dim) const;
  /// The most bytes that a value of this type is expected to take.
  int64_t boundBytes(const Type &type) const;

  /// Whether it has been split into roles, and so can run.
  bool isPlan() const { return findProgram(Role::Trainer, phase::kStartup) != nullptr; }
};

} // namespace shardc::ir
