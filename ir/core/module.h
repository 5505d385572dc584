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

/// An initializer or an optimizer, with its settings. An empty `kind` means that none is given.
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
  /// An embedding table, which is read and updated only by row. Set by dedup-ids.
  bool isTable = false;
  /// A table with a row for each 64-bit id, made on first use. Its first size means nothing.
  bool isHashed = false;
  /// The model asks that every row be updated, so the parameter never becomes a table.
  bool staysDense = false;
  /// Draws the values that `initial` lacks: "constant" (value), "uniform" (low, high), "normal"
  /// (mean, std) or "truncated_normal" (the same, cut at two deviations).
  Recipe initializer;
  /// The model's own optimizer, as an op's name and settings, which the job's keys override.
  Recipe update;
  /// The optimizer's state for each element, such as Adam's moments. See also initial_state.h.
  Strings state;
  /// The optimizer's state with one value for each row of a table.
  Strings rowState;
  /// The most rows that a hashed table keeps, or 0 for no limit.
  int64_t maxRows = 0;
  /// How often an id must occur before a hashed table gives it a row.
  int64_t admitAfter = 1;
  /// The steps after which a hashed table drops a row that none of them has used, or 0 for never.
  int64_t expireAfter = 0;
  /// The initial values. Empty where only the graph is kept, as in a checkpoint.
  Bytes initial;
  /// The ascending u64 ids of a hashed table's rows in `initial`.
  Bytes initialIds;

  int64_t elements() const { return staticProduct(shape); }
  /// A table's height and the elements in each of its rows.
  int64_t rows() const { return shape.front().factor; }
  int64_t width() const { return elements() / rows(); }
  bool operator==(const Parameter &) const = default;
};

/// A run-time size, with its expected upper bound. `bound` may use an earlier symbol.
struct Symbol {
  std::string name;
  Dim bound;

  bool operator==(const Symbol &) const = default;
};

/// A model, a plan, or anything between: the passes fill it in step by step.
struct Module {
  std::string file; ///< The file that the module came from, for errors. Never stored.
  std::optional<Job> job;
  Cluster cluster;
  /// The device that the trainers' programs are lowered for. A plan is stored and shared as `Cpu`.
  DeviceKind device = DeviceKind::Cpu;
  NamedList<Symbol> symbols;
  NamedList<Parameter> parameters;
  std::vector<Group> groups;
  NamedList<CommContext> contexts;
  std::vector<Program> programs;

  /// Each `find` gives null where there is no such name.
  const Parameter *findParameter(std::string_view name) const;
  Parameter *findParameter(std::string_view name);
  const CommContext *findContext(std::string_view name) const;
  const Symbol *findSymbol(std::string_view name) const;
  const Program *findProgram(Role role, std::string_view phase, int rank = 0) const;
  Program *findProgram(Role role, std::string_view phase, int rank = 0);

  /// Lookups by a name that the verifier has checked.
  const Parameter &parameter(std::string_view name) const;
  const CommContext &context(std::string_view name) const;

  /// Declares a symbol named `prefix` and a free number. The numbers count up from 0.
  std::string addSymbol(std::string_view prefix, Dim bound);
  /// The expected upper bound of `dim`. An undeclared symbol counts as 1.
  int64_t bound(const Dim &dim) const;
  /// The most bytes that a value of this type is expected to take.
  int64_t boundBytes(const Type &type) const;

  /// Whether the module has been split into roles, and so can run.
  bool isPlan() const { return findProgram(Role::Trainer, phase::kStartup) != nullptr; }
};

} // namespace shardc::ir
