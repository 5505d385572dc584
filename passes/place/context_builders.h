#pragma once

#include "ir/core/cluster.h"
#include "ir/core/gradient_pair.h"
#include "ir/core/module.h"

#include <llvm/ADT/ArrayRef.h>

#include <array>
#include <string>
#include <vector>

/// Paddle's three builders of send contexts. They give just what Paddle's give, quirks included:
/// `shardc contexts` prints that, and merge-pairs turns it into a module's groups.
namespace shardc::passes {

/// The name of the one context into which the `theOne` builders merge all dense gradients.
inline constexpr const char *kMergedDenseName = "Dense@Grad";

/// Stands where Paddle gives a placeholder address in place of a server's.
inline constexpr int kPlaceholderServer = -1;

/// Paddle's CommContext, with a server's index in place of each endpoint.
struct BuiltContext {
  std::string varName;
  std::vector<std::string> splitVarnames;
  std::vector<int> splitServers;
  /// Each builder has its own idea of a section.
  std::vector<int64_t> sections;
  std::vector<std::string> originVarnames;
  /// The parameters whose gradients the context carries.
  std::vector<std::string> parameters;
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
  int servers = 1;
  /// Whether the `theOne` builders give each dense gradient a context of its own.
  bool splitsDense = false;
};

enum class ContextBuilder : uint8_t { TrainerSend, TheOneSend, TheOneTrainerSend };
constexpr auto namesOf(ContextBuilder) {
  return std::array{"trainer-send", "the-one-send", "the-one-trainer-send"};
}

ir::GradientPair pairOf(const ir::Parameter &parameter);

/// get_trainer_send_context: a context for each pair, split into blocks of rows that go to the
/// servers round-robin. A section counts rows. Geo has no dense contexts, and sync no step counter.
BuiltContexts trainerSendContexts(llvm::ArrayRef<ir::GradientPair> pairs,
                                  const BuilderOptions &options);

/// get_the_one_send_context, which ignores the mode. A dense context has one section, of elements,
/// at a placeholder address. A table's sections are its shape.
BuiltContexts theOneSendContexts(llvm::ArrayRef<ir::GradientPair> pairs,
                                 const BuilderOptions &options);

/// get_the_one_trainer_send_context: like get_the_one_send_context, with the placeholder for every
/// address. In geo it has only the tables, each with its width as the one section, and throws if
/// there is none.
BuiltContexts theOneTrainerSendContexts(llvm::ArrayRef<ir::GradientPair> pairs,
                                        const BuilderOptions &options);

/// `parts` sizes that add up to `units`. The first ones take what is left over.
std::vector<int64_t> splitEvenly(int64_t units, int64_t parts);

/// "NAME.blockN", or the name itself if there is one block.
std::string blockName(const std::string &name, size_t block, size_t blocks);

/// The name of the delta that geo sends in place of a gradient.
inline std::string deltaName(const std::string &values) { return values + ".delta"; }

} // namespace shardc::passes
