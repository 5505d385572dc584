#pragma once

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/data/dataset.h"
#include "runtime/data/sampling.h"
#include "runtime/executor/role_state.h"
#include "runtime/roles/side_feeds.h"

#include <string>
#include <vector>

/// What a plan asks of its data files.
namespace shardc::runtime {

/// The job's way of reading files, with no feed.
Reading emptyReading(const ir::Module &plan);
/// A feed for each input of a trainer's program. A sampled input has the entry that the job gave
/// it.
Reading inputsOf(const ir::Module &plan, const ir::Program &program);
/// Gives the feeds the ranges of their ids and labels, where those reach a lookup or a loss as they
/// are. A RowFilter can then find a row that would end a program with an error.
void addValueRanges(const ir::Module &plan, std::vector<Feed> &feeds);
/// What a trainer reads from the rows on which it runs that program, side feeds included.
Reading readingOf(const ir::Module &plan, const std::string &phase);
/// Whether the entry holds the log probability of a row's own item, and not of its negatives.
bool weighsOwnItem(const ir::Job &job, const ir::InputSpec &entry);

/// The files, checked against the inputs of a trainer's program.
Dataset openDatasetFor(const ir::Module &plan, const std::string &phase,
                       const std::vector<std::string> &patterns,
                       std::vector<std::string> kept = {});
/// The dataset that another process has opened for the same plan and phase.
Dataset reopenDatasetFor(const ir::Module &plan, const std::string &phase,
                         const DatasetSnapshot &snapshot);

/// This trainer's local batch of each global batch, in the files' order.
Sampling samplingFor(const RoleState &state);

/// Whether the checkpoint was trained on the numbers that cells became in 0.1.0.
bool hasOldEncoding(const Checkpoint &checkpoint);
void keepOldEncoding(Dataset &dataset);

} // namespace shardc::runtime
