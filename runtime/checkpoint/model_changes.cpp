#include "runtime/checkpoint/model_changes.h"

#include "ir/core/element_flow.h"
#include "ir/core/feeds.h"
#include "ir/core/id_reading.h"
#include "ir/support/enum_names.h"

#include <llvm/ADT/BitVector.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace shardc::runtime {

bool takesInput(const ir::Module &plan, const std::string &input) {
  return llvm::any_of(plan.programs, [&](const ir::Program &program) {
    return llvm::any_of(program.inputs,
                        [&](ir::ValueId value) { return program.nameOf(value) == input; });
  });
}

static auto importedPrograms(const ir::Module &plan) {
  return llvm::make_filter_range(plan.programs,
                                 [](const ir::Program &program) { return program.isImported(); });
}

static void addFirstReaders(const ir::Program &program, const std::string &input,
                            std::set<std::string> &readers) {
  std::vector<bool> carriesInput(program.values.size());
  for (const ir::ValueId value : program.inputs)
    carriesInput[value] =
        program.nameOf(value) == input || program.nameOf(value) == ir::int64TwinOf(input);
  // For each value, the `read` ops that it depends on.
  std::vector<llvm::BitVector> reads(program.values.size());
  for (const auto [position, op] : llvm::enumerate(program.ops)) {
    llvm::BitVector all(program.ops.size()), met(program.ops.size());
    bool carries = false;
    for (const ir::ValueId operand : op.operands) {
      all |= reads[operand];
      if (carriesInput[operand])
        carries = true;
      else
        met |= reads[operand];
    }
    if (op.is("read"))
      all.set(position);
    if (carries && !op.is("concat"))
      for (const unsigned read : met.set_bits())
        readers.insert(program.ops[read].get<std::string>("parameter"));
    // A test for equality gives a mask, which means the same in any encoding.
    const bool endsHere = op.is("equal") || (op.isOneOf({"lookup", "matmul", "mul"}) && met.any());
    for (const ir::ValueId result : op.results) {
      reads[result] = all;
      carriesInput[result] = carries && !endsHere;
    }
  }
}

std::set<std::string> firstReadersOf(const ir::Module &plan, const std::string &input) {
  std::set<std::string> readers;
  for (const ir::Program &program : importedPrograms(plan))
    addFirstReaders(program, input, readers);
  return readers;
}

static bool isLookupIn(const std::string &table, const ir::Op &op, const ir::ElementFlow &flow) {
  const ir::Op *source = op.is("lookup") ? flow.makerOf(op.operands.front()) : nullptr;
  return source != nullptr && source->is("read") && source->get<std::string>("parameter") == table;
}

bool foldsIdsInto(const ir::Module &plan, const std::string &table) {
  for (const ir::Program &program : importedPrograms(plan)) {
    const ir::ElementFlow flow(program);
    for (const ir::Op &op : program.ops)
      if (isLookupIn(table, op, flow) && op.get<std::string>("ids") == nameOf(ir::IdRule::Hashed))
        return true;
  }
  return false;
}

using Constants = std::set<std::vector<double>>;

static std::vector<double> numbersOf(const ir::Literal &literal) {
  std::vector<double> numbers;
  if (literal.type.dtype == ir::DType::F32)
    llvm::append_range(numbers, literal.data.as<float>());
  else
    llvm::append_range(numbers, literal.data.as<int64_t>());
  return numbers;
}

/// Bounds are left out: a clamp or a comparison follows the vocabulary, and moves no known id.
static void addIdConstants(const ir::Program &program, const std::string &table,
                           Constants &constants) {
  const ir::ElementFlow flow(program);
  std::vector<bool> makesIds(program.values.size());
  for (const ir::Op &op : llvm::reverse(program.ops)) {
    const bool isOnTheWay =
        llvm::any_of(op.results, [&](ir::ValueId result) -> bool { return makesIds[result]; });
    if (!isLookupIn(table, op, flow) && (!isOnTheWay || op.isOneOf({"less", "equal"})))
      continue;
    for (const ir::ValueId operand : op.operands) {
      makesIds[operand] = flow.dependsOnInput(operand);
      if (const ir::Literal *literal = flow.literalBehind(operand);
          literal != nullptr && op.isOneOf({"add", "sub", "mul", "div", "fmod"}))
        constants.insert(numbersOf(*literal));
    }
  }
}

static Constants idConstantsOf(const ir::Module &plan, const std::string &table) {
  Constants constants;
  for (const ir::Program &program : importedPrograms(plan))
    addIdConstants(program, table, constants);
  return constants;
}

bool computesIdsAlike(const ir::Module &earlier, const ir::Module &later,
                      const std::string &table) {
  const Constants now = idConstantsOf(later, table);
  return llvm::all_of(idConstantsOf(earlier, table), [&](const std::vector<double> &before) {
    return llvm::any_of(now, [&](llvm::ArrayRef<double> after) {
      return after.take_front(before.size()).equals(before);
    });
  });
}

static bool isSameProgram(const ir::Program &a, const ir::Program &b) {
  const auto isSameOp = [](const ir::Op &x, const ir::Op &y) {
    return x.def == y.def && x.operands == y.operands && x.results == y.results &&
           x.attributes == y.attributes;
  };
  const auto isSameInput = [&](ir::ValueId x, ir::ValueId y) {
    return x == y && a.nameOf(x) == b.nameOf(y) && a.typeOf(x) == b.typeOf(y);
  };
  const auto isSameOutput = [](const ir::Output &x, const ir::Output &y) {
    return x.name == y.name && x.value == y.value;
  };
  return std::ranges::equal(a.ops, b.ops, isSameOp) &&
         std::ranges::equal(a.inputs, b.inputs, isSameInput) &&
         std::ranges::equal(a.outputs, b.outputs, isSameOutput);
}

static bool isSameEncoding(const ir::Program &forward, const ir::DataSpec &a,
                           const ir::DataSpec &b) {
  return a.format == b.format && a.firstIndex == b.firstIndex &&
         llvm::all_of(forward.inputs, [&](ir::ValueId input) {
           std::optional<ir::InputSpec> x = findEntry(a, forward.nameOf(input));
           const std::optional<ir::InputSpec> y = findEntry(b, forward.nameOf(input));
           if (x && y)
             x->place = y->place;
           return x == y;
         });
}

bool isSameModel(const ir::Module &earlier, const ir::Module &later) {
  const auto isSameParameter = [&](const ir::Parameter &now) {
    const ir::Parameter *then = earlier.findParameter(now.name);
    if (then == nullptr || then->isHashed != now.isHashed)
      return false;
    return then->shape == now.shape ||
           (now.isTable && then->isTable &&
            llvm::equal(llvm::drop_begin(then->shape), llvm::drop_begin(now.shape)) &&
            (now.isHashed || !foldsIdsInto(later, now.name)));
  };
  const ir::Program *before = earlier.findProgram(ir::Role::Model, ir::phase::kForward),
                    *after = later.findProgram(ir::Role::Model, ir::phase::kForward);
  return before != nullptr && after != nullptr && earlier.job && later.job &&
         isSameProgram(*before, *after) &&
         isSameEncoding(*after, earlier.job->data, later.job->data) &&
         llvm::all_of(later.parameters, isSameParameter);
}

} // namespace shardc::runtime
