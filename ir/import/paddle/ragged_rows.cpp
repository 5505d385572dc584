#include "ir/import/paddle/ragged_rows.h"

#include "ir/core/feeds.h"
#include "ir/core/ragged.h"
#include "ir/import/common/recurrent.h"

namespace shardc::ir::paddle {

static ValueId requiredLengths(const NodeContext &c, std::string_view slot) {
  if (const std::optional<ValueId> lengths = c.lengthsOf(c.input(slot)))
    return *lengths;
  throw c
      .error("steps through '{}', whose rows are not those of a ragged input", c.node.input(slot))
      .fix("declare the input with lod_level=1, and keep its first axis until it is pooled");
}

RaggedRows::RaggedRows(const NodeContext &c, std::string_view slot)
    : c_(c), lengths_(c, requiredLengths(c, slot)), count_(c.shape(slot).front()) {}

int64_t RaggedRows::longest() const {
  const ir::Program &program = c_.builder.program();
  const std::vector<RaggedInput> inputs = raggedInputs(program);
  const ValueId list = std::ranges::find(inputs, lengths_.value(), &RaggedInput::lengths)->values;
  const std::string name = program.nameOf(list);
  const std::optional<InputSpec> entry =
      c_.options.job == nullptr ? std::nullopt : findEntry(c_.options.job->data, name);
  if (!entry || !entry->maxLength)
    throw c_.error("needs to know how long the lists of '{}' may be", name)
        .fix(fmt::format("give \"{}\" a `max_length` under [data.inputs]", name));
  const int64_t values = std::max<int64_t>(std::ssize(entry->columns), 1) * *entry->maxLength;
  return std::max<int64_t>(values / staticProduct(program.typeOf(list).shape), 1);
}

Term RaggedRows::spread(const Term &byExample) const {
  Shape shape = byExample.shape();
  shape.front() = count_;
  return {c_, c_.add("pool_segments_grad", {byExample.value(), lengths_.value()},
                     {{"kind", std::string("sum")}, {"shape", shape}})};
}

Term RaggedRows::pooled(const Term &rows, const std::string &kind) const {
  return {c_, c_.add("pool_segments", {rows.value(), lengths_.value()}, {{"kind", kind}})};
}

Terms RaggedRows::marksOfPositions() const {
  const int64_t count = longest();
  checkUnrollable(c_, count);
  // Floats hold the rows' numbers exactly only up to 2^24, so the numbers wrap around before that.
  constexpr int64_t kBits = 16;
  const auto low = [&](const Term &numbers) {
    return Term(c_, wrapped(c_, numbers, kBits, /*isSigned=*/false));
  };
  const Term rows = low(Term::positions(c_, count_).unsqueezed(-1));
  const Term positions = low(rows - spread(pooled(rows.floats(), "first")).integers()).floats();
  Terms marks;
  marks.reserve(count);
  for (int64_t position = 0; position < count; ++position)
    marks.push_back(isEqual(positions, positions.like(static_cast<double>(position))));
  return marks;
}

Term RaggedRows::marked(const Term &rows, const Term &marks) const {
  return pooled(rows.combine("keep", marks), "sum");
}

} // namespace shardc::ir::paddle
