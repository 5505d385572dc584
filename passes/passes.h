#pragma once

#include "ir/core/module.h"

/// Each pass is a function in a file of its own name. No pass calls another: a pass throws if the
/// module lacks what it needs, and pipeline.cpp gives the order.
namespace shardc::passes {

/// Checks the job against the model, and applies the job's settings: the frozen parameters, the
/// size of a local batch, and which lookups take hashed ids.
///
/// Needs: a job and model.forward.
void bindJob(ir::Module &module);

/// Gives an imported model's embedding tables the kinds and sizes that its job asks for, so that a
/// weights file fits them. A table that becomes hashed loses its rows, unless `hasWeights` says
/// that the importer read them from the job's weights.
void prepareForWeights(ir::Module &module, bool hasWeights);

/// Repairs the model inside a plan or checkpoint of 0.1.0, which could take a hashed id for a
/// number or round an id. The model needs its job. Gives whether any op changed.
bool repairStoredIds(ir::Module &model);

/// Gives Paddle's default initializers, with one warning, to the parameters that have no way to
/// start: Xavier's for a weight or a table, and zeros for a bias.
///
/// Declines: a parameter with an initializer, or with values for all its rows.
void defaultInitializers(ir::Module &module);

/// Makes model.step and model.eval from model.loss, or else from the forward program, a label input
/// and the job's loss. Any model.training takes their place in the step. A mean is a sum over the
/// global batch size, so the trainers' parts add up.
///
/// Needs: a job and model.forward.
void attachLoss(ir::Module &module);

/// Makes model.queries and model.candidates, the parts of model.forward that give the two vectors
/// of [retrieval].
///
/// Needs: a job and model.forward. Declines: a job that ranks no candidates.
void attachTowers(ir::Module &module);

/// Leaves each `when_training` its training branch in model.step, and the other in any other
/// program, where no `track` stays either.
///
/// Keeps: model.forward as it is.
void chooseBranches(ir::Module &module);
void chooseBranchesIn(ir::Program &program);

/// Finds the embedding tables, which are the parameters that only lookups by example read, and
/// makes each program read their distinct rows once. Tables that are looked up by the same ids
/// share the work.
///
/// Keeps: model.forward as it is.
void dedupIds(ir::Module &module);

/// Rewrites the programs that will run into cheaper ones that compute the same, up to rounding. It
/// puts the batch on the first axis, composes reshapes, transposes and slices, computes equal ops
/// once, and replaces the spelled-out forms of layer norm, GELU and log-softmax by single ops. In a
/// backward pass it also joins the gradients of a value's slices, and the terms of a weight that
/// is used many times.
///
/// Keeps: model.forward as it is, and each op's stage.
void simplify(ir::Module &module);

/// Gives each op to one of the job's stages, and puts a `cross` op wherever a value goes to another
/// rank.
///
/// Needs: attach-loss, and dedup-ids, so that a table's lookups stay on the table's rank.
/// Declines: any mode but `staged`.
void cutStages(ir::Module &module);

/// Appends to model.step the gradient of its objective for each trained parameter, marked by a
/// `gradient` op. A running mean gets what its `track` adds in place of a gradient.
///
/// Needs: attach-loss, and dedup-ids, so that a table's gradient is row-sparse.
/// Declines: a program that already has gradients.
void deriveBackward(ir::Module &module);

/// Groups the trained parameters and the embedding tables, and gives each group its placement: the
/// job's choice for a table, or else the mode's default. Each table is a group. The layout's
/// context builder groups the dense parameters on the servers and, in `sliced`, partitions them
/// too.
///
/// Needs: derive-backward. Declines: `staged`, where a parameter stays on its stage's rank.
void mergePairs(ir::Module &module);

/// Appends the clips, the learning-rate schedule and the optimizers to model.step: the model's own,
/// as far as the job does not override them. Gives each trained parameter its optimizer's state.
/// The result is the whole `local` step.
///
/// Needs: a job, and derive-backward.
void insertUpdates(ir::Module &module);

/// Gives each embedding table for which the job chooses no placement the one that the cost model
/// finds fastest. As a named pass it knows no limit on memory, and takes no id to repeat.
///
/// Needs: merge-pairs, and insert-updates, since the optimizers' state takes memory. Declines: any
/// mode but `auto`.
void choosePlacements(ir::Module &module);

/// Partitions each group that is placed on the servers evenly over them.
///
/// Needs: merge-pairs. Declines: a group that trainers hold, and a group that has sections already.
void place(ir::Module &module);

/// Makes a receive context for each group on the servers, a send context for each such group with a
/// gradient, and the step counter's context. In `geo` a send context carries deltas.
///
/// Needs: place. Declines: a cluster with no servers.
void buildContexts(ir::Module &module);

/// Marks each value replicated, per-example or a partial sum. With several trainers it counts a
/// replicated term of a partial sum once, all-reduces a partial sum whose total an op needs, and
/// all-gathers the operands of an op that mixes examples. In `async` and `geo`, the pass only warns
/// of such an op.
///
/// Declines: a program that has collectives.
void analyzeSharding(ir::Module &module);

/// Turns the reads of parameters on servers into one pull, and those of sharded tables into one
/// exchange with the rows' owners. Between the gradients of model.step, which are partial sums, and
/// the ops that need their totals, it adds what each group's placement needs: a push to the
/// servers, an all-to-all to the owners, or an all-reduce of dense gradients and an all-gather of
/// rows among the replicas. In `async` the push is queued, and servers take pulls and pushes one at
/// a time. In `geo` the step stays whole, and model.exchange sends its deltas and fetches the other
/// trainers'.
///
/// Needs: build-contexts and analyze-sharding. Declines: `local` and `staged`.
void insertComm(ir::Module &module);

/// Gives each rank programs of its own, with a send and a receive for each `cross`, and the updates
/// of the parameters that the rank holds.
///
/// Needs: cut-stages. Declines: any mode but `staged`.
void splitStages(ir::Module &module);

/// Replaces each program but model.forward by what trainers and servers run of it, with the updates
/// beside their parameters, and adds each role's startup program.
///
/// Needs: insert-comm.
void splitRoles(ir::Module &module);

/// Moves each pull, push and all-reduce up to the last op that it needs, and the work that does not
/// need a wait ahead of that wait, so that messages travel while the trainer computes.
///
/// Needs: split-roles. Keeps: the order of all communication, and of a parameter's reads and its
/// update. Declines: a move that would hide little, and a program that has a memory plan.
void overlap(ir::Module &module);

/// Chooses the host or the GPU for each op of the trainers, and drops the CPU's fusions and memory
/// plan. The host keeps what a GPU would do badly or would have to report back: ids and other
/// integers, scalars such as the learning rate, messages to servers, and the servers' parameters.
/// An op never stays on the host for lack of a kernel.
///
/// Needs: split-roles. Declines: a module whose device is the CPU, and a program with GPU ops.
void assignDevices(ir::Module &module);

/// Has the GPU find the rows of embedding tables by 32-bit keys, which it sorts for all tables at
/// once. A fixed table that the trainer holds whole is then read and updated with no list of
/// distinct ids. For any other table, the keys stand for the inverse indices.
///
/// Needs: assign-devices. Declines: ids that do not follow from the batch alone, and a program that
/// has copies.
void keyIds(ir::Module &module);

/// Adds an `upload` or a `download` before the first op that reads a value from the other memory.
///
/// Needs: split-roles. Declines: a program in which no value crosses over.
void insertCopies(ir::Module &module);

/// Marks the ops that run as one kernel. For the CPU, those are a matmul with its bias and ReLU,
/// and runs of per-example ops, such as a lookup with its pooling, over tiles of the batch that fit
/// the cache. For a GPU, they are such runs over tiles that fit a block's shared memory, and the
/// pairs of ir/core/producer_chains.h.
///
/// Needs: insert-copies. Keeps: every bit of the CPU's results. Declines: a run that fits the cache
/// whole, a producer with a second reader, and a program that has marks or a memory plan.
void fuse(ir::Module &module);
/// The same for a cache of another size.
void fuseWithin(ir::Module &module, int64_t cacheBytes);

/// Gives each value of the roles' programs a buffer in its device's arena, shared between values
/// that never live together.
///
/// Needs: insert-copies.
void planMemory(ir::Module &module);

/// Leaves the module as it is. Throws unless every message has one sender and one receiver that
/// agree, no waits form a cycle, every gradient reaches one update, and each parameter is where it
/// is used.
///
/// Needs: split-roles.
void verifyCluster(const ir::Module &module);

} // namespace shardc::passes
