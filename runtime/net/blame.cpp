#include "runtime/net/blame.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

/// The awaited peer, then the peer that it waits for, and so on as far as the answers reach.
static std::vector<std::string> waitChain(const Stall &stall) {
  std::vector<std::string> chain{stall.awaited.name()};
  while (true) {
    const auto answer = stall.answers.find(chain.back());
    const std::string next = answer == stall.answers.end() ? "" : answer->second.value_or("");
    if (next.empty() || llvm::is_contained(chain, next))
      return chain;
    chain.push_back(next);
  }
}

static std::optional<std::string> findSilent(const Stall &stall) {
  const auto last = stall.answers.find(waitChain(stall).back());
  if (last != stall.answers.end() && !last->second)
    return last->first;
  for (const auto &[name, answer] : stall.answers)
    if (!answer)
      return name;
  return std::nullopt;
}

bool Stall::isSecondHand() const { return !findSilent(*this) && waitChain(*this).size() > 1; }

Error Stall::blame() const {
  std::string missing =
      fmt::format("no message{} came from {} in {:g} s",
                  edge.empty() ? "" : fmt::format(" '{}'", edge), awaited.name(), timeout.count());
  if (const auto silent = findSilent(*this))
    return failure("", "{} has stopped answering: {}", *silent, missing)
        .fix(
            fmt::format("check whether {} was suspended or its machine is out of memory", *silent));

  const std::vector<std::string> chain = waitChain(*this);
  for (const std::string &name : llvm::drop_begin(chain))
    missing += fmt::format("; it is waiting for {}", name);
  return failure("", "{}", missing)
      .fix(fmt::format("if {} is only slow, raise --timeout", chain.back()));
}

std::optional<std::string> Stall::findStraggler() const {
  if (auto silent = findSilent(*this))
    return silent;
  for (const auto &[name, answer] : answers)
    if (name.starts_with(nameOf(ir::Role::Trainer)) && answer->empty())
      return name;
  return std::nullopt;
}

Error Stall::blameStraggler(std::string_view work) const {
  const std::string late = fmt::format("{} did not finish in {:g} s", work, timeout.count());
  const std::optional<std::string> straggler = findStraggler();
  if (!straggler)
    return failure("", "{}", late)
        .fix("check the network between the trainers, or raise --timeout");
  if (!answers.at(*straggler))
    return failure("", "{} has stopped answering: {}", *straggler, late)
        .fix(fmt::format("check whether {} was suspended or its machine is out of memory",
                         *straggler));
  return failure("", "{}, since {} has not joined it", late, *straggler)
      .fix(fmt::format("if {} is only slow, raise --timeout", *straggler));
}

} // namespace shardc::runtime
