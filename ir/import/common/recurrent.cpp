#include "ir/import/common/recurrent.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

Term StateWeights::applied(const Term &state, int64_t first, int64_t count) const {
  const Term gates = timesRowsOf(state, weights.sliced(0, first * width(), count * width()));
  return bias ? gates + bias->sliced(0, first * width(), count * width()) : gates;
}

Squash squashBy(OpName op) {
  return [op](const Term &x) { return x.apply(op); };
}

CellStep plainCell(const StateWeights &own, const Squash &squash) {
  return [own, squash](const Term &input, const Terms &states) -> Terms {
    return {squash(input + own.applied(states[0], 0, 1))};
  };
}

CellStep gruCell(const StateWeights &own, const GruForm &form) {
  return [own, form](const Term &input, const Terms &states) -> Terms {
    const Term &state = states[0];
    const Term fromState = own.applied(state, 0, form.resetsLast ? 3 : 2);
    const auto opening = [&](int64_t index) {
      const Term fromInput = own.gate(input, index);
      return form.ofGates(fromInput + own.gate(fromState, index));
    };
    const Term update = opening(form.update), reset = opening(form.reset);
    const Term memory =
        form.resetsLast ? reset * own.gate(fromState, 2) : own.applied(reset * state, 2, 1);
    const Term candidate = form.ofCandidate(memory + own.gate(input, 2));
    return {form.updateKeeps ? candidate + update * (state - candidate)
                             : state + update * (candidate - state)};
  };
}

CellStep lstmCell(const StateWeights &own, const LstmForm &form) {
  return [own, form](const Term &input, const Terms &states) -> Terms {
    const Term gates = input + own.applied(states[0], 0, 4);
    const auto opening = [&](int64_t index, int64_t peephole, const Term &memory) {
      const Term gate = own.gate(gates, index);
      return form.ofGates(form.peepholes ? gate + memory * own.gate(*form.peepholes, peephole)
                                         : gate);
    };
    const Term admits = opening(form.input, 0, states[1]);
    const Term kept = opening(form.forget, 1, states[1]) * states[1];
    const Term memory = kept + admits * form.ofCandidate(own.gate(gates, form.candidate));
    const Term shows = opening(form.output, 2, memory);
    return {shows * form.ofMemory(memory), memory};
  };
}

void checkUnrollable(const NodeBuilder &c, int64_t length) {
  constexpr int64_t kMostSteps = 1024;
  if (length > kMostSteps)
    throw c.error("has {} steps, and shardc unrolls at most {}", length, kMostSteps)
        .fix("shorten the sequence, with `max_length` under [data.inputs]");
}

Unrolled unrolled(const CellStep &step, const Term &inputs, Terms states,
                  const std::optional<Term> &lengths, bool isBackward) {
  const int64_t length = inputs.extent(0);
  checkUnrollable(inputs.node(), length);
  Terms outputs;
  std::vector<Terms> history(length);
  for (int64_t done = 0; done < length; ++done) {
    const int64_t time = isBackward ? length - 1 - done : done;
    Terms next = step(inputs.at(0, time), states);
    Term output = next.front();
    if (lengths) {
      const Term isLive =
          isLess(Term::integer(inputs.node(), time), *lengths).unsqueezed(-1).floats();
      output = output.combine("keep", isLive);
      for (const auto [now, before] : llvm::zip(next, states))
        now = select(isLive, now, before);
    }
    history[time] = states = std::move(next);
    outputs.insert(isBackward ? outputs.begin() : outputs.end(), output.unsqueezed(0));
  }
  return {.outputs = joined(outputs, 0), .states = std::move(history), .last = std::move(states)};
}

} // namespace shardc::ir
