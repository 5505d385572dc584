#include "ir/core/dataflow.h"
#include "ir/core/feeds.h"
#include "passes/analysis/chosen_outputs.h"
#include "passes/needs.h"
#include "passes/passes.h"

namespace shardc::passes {

using namespace ir;

static Program towerOf(const Program &forward, const Job &job, const std::string &output,
                       const char *phase) {
  const std::string &place = job.retrieval->place;
  Program tower = withOutputs(forward, {output}, place);
  tower.phase = phase;
  tower.outputs.front().name = output::kVector;
  std::erase_if(tower.ops, [](const Op &op) { return op.is("track"); });
  removeDeadCode(tower);

  const Type &type = tower.typeOf(tower.outputs.front().value);
  if (type.dtype != DType::F32 || type.shape.empty() || type.shape.front() != Dim::batch() ||
      !isStatic(llvm::ArrayRef(type.shape).drop_front()))
    throw badInput(place, "the output '{}' has type {}, which is no vector for each example",
                   output, toString(type))
        .fix("name outputs of floats whose first dimension is the batch");
  if (const std::optional<std::string> input = findSampledInput(tower, job))
    throw badInput(place, "the output '{}' depends on the sampled input '{}'", output, *input)
        .fix("name a tower's own vector, and leave the negatives to the loss");
  return tower;
}

void attachTowers(Module &module) {
  const Job &job = needJob(module);
  const Program &forward = needForward(module);
  if (!job.ranksCandidates() || module.findProgram(Role::Model, phase::kQueries) != nullptr)
    return;
  const RetrievalSpec &retrieval = *job.retrieval;
  Program queries = towerOf(forward, job, retrieval.query, phase::kQueries);
  Program candidates = towerOf(forward, job, retrieval.item, phase::kCandidates);
  const auto widthOf = [](const Program &tower) {
    return staticProduct(tower.typeOf(tower.outputs.front().value).shape);
  };
  if (widthOf(queries) != widthOf(candidates))
    throw badInput(retrieval.place,
                   "'{}' has {} values and '{}' has {}, so they have no dot product",
                   retrieval.query, widthOf(queries), retrieval.item, widthOf(candidates))
        .fix("name the outputs of the two towers as `query` and `item`");
  module.programs.push_back(std::move(queries));
  module.programs.push_back(std::move(candidates));
}

} // namespace shardc::passes
