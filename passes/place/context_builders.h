#pragma once

#include "ir/core/cluster.h"
#include "ir/core/gradient_pair.h"

#include <llvm/ADT/ArrayRef.h>

#include <array>
#include <string>
#include <vector>

/// Paddle's three builders of send contexts. They give just what Paddle's give, quirks included:
/// `shardc contexts` prints that, and the passes resolve it into a plan's contexts.
namespace shardc::passes {

/// Paddle's CommContext.
struct BuiltContext {
  std::string varName;
  std::vector<std::string> splitVarnames, splitEndpoints;
  /// Each builder has its own idea of a section.
  std::vector<int64_t> sections;
  std::vector<std::string> originVarnames;
  int trainerId = 0;
  bool aggregate = true;
  bool isSparse = false, isDistributed = false;
  int tableId = -1;
  bool isTensorTable = false;
};

/// Dense contexts come first, then the tables', and last the step counter's.
using BuiltContexts = std::vector<BuiltContext>;

struct BuilderOptions {
  ir::Mode mode = ir::Mode::Sync;
  int trainers = 1;
  int trainerId = 0;
  std::vector<std::string> endpoints; ///< At least one.
  /// These two are for the `theOne` builders, which add the step counter only for a schedule.
  bool splitsDense = false, hasServerSchedule = false;
};

enum class ContextBuilder : uint8_t { TrainerSend, TheOneSend, TheOneTrainerSend };
constexpr auto namesOf(ContextBuilder) {
  return std::array{"trainer-send", "the-one-send", "the-one-trainer-send"};
}

/// get_trainer_send_context: a context for each pair, cut into blocks of rows that are dealt
/// round-robin. A section counts rows. Geo has no dense contexts, and sync no step counter.
BuiltContexts trainerSendContexts(llvm::ArrayRef<ir::GradientPair> pairs,
                                  const BuilderOptions &options);

/// get_the_one_send_context, given the endpoints; it ignores the mode. A dense context has one
/// section, of elements, at a placeholder address. A table's sections are its shape.
BuiltContexts theOneSendContexts(llvm::ArrayRef<ir::GradientPair> pairs,
                                 const BuilderOptions &options);

/// get_the_one_trainer_send_context: the same, with the placeholder for every address. In geo it
/// has only the tables, each with its width as the one section, and throws if there is none.
BuiltContexts theOneTrainerSendContexts(llvm::ArrayRef<ir::GradientPair> pairs,
                                        const BuilderOptions &options);

/// `parts` sizes that add up to `units`. The first ones take what is left over.
std::vector<int64_t> cutEvenly(int64_t units, int64_t parts);

/// "NAME.blockN", or the name itself for what is not cut.
std::string blockName(const std::string &name, size_t block, size_t blocks);

/// What geo sends in place of a gradient.
inline std::string deltaName(const std::string &values) { return values + ".delta"; }

} // namespace shardc::passes
