#include "ir/import/common/einsum.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <functional>
#include <map>

namespace shardc::ir {

namespace {

/// A tensor with a letter for each axis. Digits name the axes that "..." stands for.
struct Factor {
  Term term;
  std::string letters;

  bool has(char letter) const { return letters.find(letter) != std::string::npos; }
  int64_t axisOf(char letter) const { return static_cast<int64_t>(letters.find(letter)); }
};

constexpr llvm::StringRef kEllipsisAxes = "01234567";

template <typename Test> std::string lettersWhere(const std::string &letters, const Test &test) {
  std::string chosen;
  llvm::copy_if(letters, std::back_inserter(chosen), test);
  return chosen;
}

class Einsum {
public:
  Einsum(std::string equation, const Terms &terms)
      : c_(terms.front().node()), equation_(std::move(equation)) {
    const std::string text = lettersWhere(equation_, [](char letter) { return letter != ' '; });
    const auto [left, right] = llvm::StringRef(text).split("->");
    llvm::SmallVector<llvm::StringRef> operands;
    left.split(operands, ',');
    if (operands.size() != terms.size())
      throw mismatch();
    std::string all;
    for (const auto [index, letters] : llvm::enumerate(operands)) {
      const Term &term = terms[index];
      addFactor(
          {.term = term, .letters = spelledOut(letters, term.rank() + 3 - std::ssize(letters))});
      all += letters;
    }
    const std::string known =
        lettersWhere(kEllipsisAxes.str(), [&](char letter) { return sizes_.contains(letter); });
    if (left.size() < text.size()) {
      output_ = spelledOut(right, std::ssize(known));
    } else {
      std::ranges::sort(all);
      output_ =
          known + lettersWhere(all, [&](char letter) { return llvm::count(all, letter) == 1; });
    }
    for (const char letter : output_)
      if (!sizes_.contains(letter) || llvm::count(output_, letter) > 1)
        throw mismatch();
  }

  Term run() {
    for (Factor &factor : factors_)
      dropStretchedAxes(factor);
    Factor result = factors_.front();
    for (size_t index = 1; index < factors_.size(); ++index) {
      std::string needed = output_;
      for (const Factor &later : llvm::drop_begin(factors_, index + 1))
        needed += later.letters;
      const Factor left = summedTo(result, needed + factors_[index].letters);
      result = multiplied(left, summedTo(factors_[index], needed + result.letters), needed);
    }
    return arranged(summedTo(result, output_), output_);
  }

private:
  Error mismatch() const {
    return c_.error("has the equation '{}', which does not fit its inputs", equation_);
  }

  std::string spelledOut(llvm::StringRef letters, int64_t ellipsisRank) const {
    const auto [before, after] = letters.split("...");
    const bool hasEllipsis = before.size() < letters.size();
    if (!llvm::all_of((before + after).str(), llvm::isAlpha) || (hasEllipsis && ellipsisRank < 0))
      throw mismatch();
    return (before + kEllipsisAxes.take_back(hasEllipsis ? ellipsisRank : 0) + after).str();
  }

  void addFactor(Factor factor) {
    if (std::ssize(factor.letters) != factor.term.rank())
      throw mismatch();
    for (int64_t axis = factor.term.rank() - 1; axis >= 0; --axis)
      if (const int64_t first = factor.axisOf(factor.letters[axis]); first < axis)
        takeDiagonal(factor, first, axis);
    for (const char letter : factor.letters) {
      const Dim own = factor.term.dim(factor.axisOf(letter));
      const std::optional<Shape> joint = broadcastShapes({sizes_[letter]}, {own});
      if (!joint)
        throw mismatch();
      sizes_[letter] = joint->front();
    }
    factors_.push_back(std::move(factor));
  }

  void takeDiagonal(Factor &factor, int64_t first, int64_t second) const {
    const Term rows = factor.term.moved(second, -1);
    if (rows.dim(first) != rows.dim(-1))
      throw mismatch();
    Shape along(rows.rank(), Dim(1)), wanted = rows.shape();
    along[first] = rows.dim(first);
    wanted.back() = 1;
    const Term positions = Term::positions(c_, rows.dim(first)).reshaped(along).broadcast(wanted);
    factor.term = rows.picked(positions).squeezed(-1);
    factor.letters.erase(second, 1);
  }

  void dropStretchedAxes(Factor &factor) const {
    for (int64_t axis = factor.term.rank() - 1; axis >= 0; --axis)
      if (factor.term.dim(axis) != sizes_.at(factor.letters[axis])) {
        factor.term = factor.term.squeezed(axis);
        factor.letters.erase(axis, 1);
      }
  }

  static Factor summedTo(Factor factor, const std::string &needed) {
    for (int64_t axis = factor.term.rank() - 1; axis >= 0; --axis)
      if (!llvm::is_contained(needed, factor.letters[axis])) {
        factor.term = factor.term.sum(axis).squeezed(axis);
        factor.letters.erase(axis, 1);
      }
    return factor;
  }

  /// The factor with its axes in this order, and a size of 1 for each letter that it lacks.
  Term arranged(const Factor &factor, const std::string &letters) const {
    Ints order;
    Shape shape;
    for (const char letter : letters) {
      if (factor.has(letter))
        order.push_back(factor.axisOf(letter));
      shape.push_back(factor.has(letter) ? sizes_.at(letter) : Dim(1));
    }
    return factor.term.transposed(order).reshaped(shape);
  }

  Shape shapeOf(const std::string &letters) const {
    Shape shape;
    for (const char letter : letters)
      shape.push_back(sizes_.at(letter));
    return shape;
  }

  /// The batch comes first in a group, so that merging the group keeps examples apart.
  template <typename Test> std::string group(const Factor &factor, const Test &test) const {
    const std::string letters = lettersWhere(factor.letters, test);
    const auto isFixed = [&](char letter) { return sizes_.at(letter).isStatic(); };
    return lettersWhere(letters, std::not_fn(isFixed)) + lettersWhere(letters, isFixed);
  }

  Factor multiplied(const Factor &a, const Factor &b, const std::string &needed) const {
    const auto isNeeded = [&](char letter) { return llvm::is_contained(needed, letter); };
    const std::string stack = group(a, [&](char it) { return b.has(it) && isNeeded(it); });
    const std::string inner = group(a, [&](char it) { return b.has(it) && !isNeeded(it); });
    const std::string rows = group(a, [&](char it) { return !b.has(it); });
    const std::string columns = group(b, [&](char it) { return !a.has(it); });
    const std::string kept = stack + rows + columns;

    const auto merges = [&](const std::string &letters) {
      return product(shapeOf(letters)).has_value();
    };
    if (!a.term.isFloat() || inner.empty() || kept == stack || !merges(inner) || !merges(rows) ||
        !merges(columns)) {
      const Term left = arranged(a, kept + inner);
      return summedTo({.term = left * arranged(b, kept + inner), .letters = kept + inner}, kept);
    }
    const auto matrices = [&](const Factor &factor, const std::string &own) {
      Shape shape = shapeOf(stack);
      shape.insert(shape.end(), {*product(shapeOf(own)), *product(shapeOf(inner))});
      return arranged(factor, stack + own + inner).reshaped(shape);
    };
    const Term left = matrices(a, rows);
    return {.term = timesRowsOf(left, matrices(b, columns)).reshaped(shapeOf(kept)),
            .letters = kept};
  }

  const NodeBuilder &c_;
  std::string equation_, output_;
  std::vector<Factor> factors_;
  std::map<char, Dim> sizes_;
};

} // namespace

Term einsum(const std::string &equation, const Terms &operands) {
  return Einsum(equation, operands).run();
}

} // namespace shardc::ir
