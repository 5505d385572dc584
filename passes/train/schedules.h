#pragma once

#include "ir/core/builder.h"

/// The ops that turn a step count into a learning rate.
namespace shardc::passes {

/// Copies model.schedule into the builder's program, and gives its learning rate.
ir::ValueId addOwnSchedule(ir::Builder &b, ir::ValueId step);

/// Gives the factor by which the job's schedule multiplies every learning rate.
ir::ValueId addJobsSchedule(ir::Builder &b, const ir::Job &job, ir::ValueId step);

} // namespace shardc::passes
