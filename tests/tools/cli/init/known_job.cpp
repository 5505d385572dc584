#include "tests/tools/cli/init/known_job.h"

#include "ir/core/builder.h"
#include "ir/forms/text_form.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include <functional>
#include <list>
#include <random>

namespace shardc::test {
namespace {

using ir::LossKind;
using ir::ValueId;

class KnownJobMaker {
public:
  explicit KnownJobMaker(uint64_t seed) : random_(seed), b_(module_, program_) {
    program_.phase = ir::phase::kForward;
    module_.symbols.push_back({.name = ir::kBatchSymbol, .bound = 1});
  }

  KnownJob make() {
    addFields();
    addInputs();
    addHead();
    addDistractors();
    arrange();
    module_.programs.push_back(program_);
    job_.model = ir::printText(module_);
    writeRows();
    for (auto &[name, entry] : job_.entries)
      for (const Field *field : columnsOf_[name])
        entry.columns.push_back(nameInJob(field));
    return job_;
  }

private:
  static constexpr int kRows = 120, kWidth = 2, kHistory = 5, kClasses = 4;

  struct Field {
    std::string name;
    std::function<std::string(int row)> cell;
    /// Of ids: their table's rows, and whether they are its row numbers.
    int64_t rows = 0;
    bool isRaw = true;
    ValueId table = 0;
  };
  using Fields = std::vector<Field *>;

  int below(int64_t count) { return static_cast<int>(random_() % count); }
  bool oneIn(int count) { return below(count) == 0; }
  std::string oneOf(const ir::Strings &texts) { return texts[below(std::ssize(texts))]; }
  Field *addField(Field field) { return &fields_.emplace_back(std::move(field)); }

  ValueId parameter(const ir::Shape &shape) {
    const std::string name = fmt::format("p{}", module_.parameters.size());
    module_.parameters.push_back(
        {.name = name, .shape = shape, .initializer = {"normal", {{"mean", 0}, {"std", 0.1}}}});
    return b_.add("read", {}, {{"parameter", name}});
  }
  ValueId slice(ValueId value, int64_t start) {
    return b_.add("slice", {value}, {{"axis", int64_t{1}}, {"start", start}, {"size", int64_t{1}}});
  }
  ValueId joined(const ir::Values &parts) {
    return b_.add("concat", parts, {{"axis", int64_t{1}}});
  }
  ValueId asVector(ValueId value) { return b_.reshape(value, {ir::Dim::batch(), kWidth}); }

  /// Id 0 is left for padding.
  std::function<std::string(int)> idCells(int64_t rows, int spelling) {
    return [this, rows, spelling](int row) {
      const int64_t id = row == 0 ? rows - 1 : 1 + below(rows - 1);
      return spelling == 0 ? fmt::format("k{}", id)
                           : std::to_string(spelling == 1 ? id * 7919 : id);
    };
  }

  void addFields() {
    const ir::Strings names =
        oneIn(5) ? ir::Strings{"visitor", "article", "zone"} : ir::Strings{"user", "item", "city"};
    const std::string suffix = oneOf({"", "_id", "Id"});
    const int spelling = below(4);
    for (int index = 0, count = 2 + below(2); index < count; ++index) {
      const int64_t rows = std::array{40, 90, 15}[index];
      const int own = oneIn(6) ? below(4) : spelling;
      ids_.push_back(addField({.name = names[index] + suffix,
                               .cell = idCells(rows, own),
                               .rows = rows,
                               .isRaw = own > 1,
                               .table = parameter({rows, kWidth})}));
      inputNames_[ids_.back()] = names[index];
    }
    if (!oneIn(3))
      numbers_.push_back(
          addField({"price", [this](int) { return fmt::format("{}.25", below(90)); }}));
    if (oneIn(3))
      numbers_.push_back(addField({oneOf({"age", "age", "tenure"}),
                                   [this](int) { return std::to_string(18 + below(60)); }}));
    if (oneIn(8))
      numbers_.push_back(addField({"mobile", [this](int) { return oneOf({"True", "False"}); }}));
  }

  void addEntry(const std::string &name, const Fields &fields, ir::InputSpec entry = {}) {
    entry.hash = llvm::any_of(fields, [](const Field *field) { return !field->isRaw; });
    job_.entries[name] = std::move(entry);
    columnsOf_[name] = fields;
  }

  void addLookup(const Field *field, ValueId ids) {
    features_.push_back(asVector(b_.add("lookup", {field->table, ids})));
  }

  void addInputs() {
    const int style = below(4);
    isPacked_ = style < 2;
    if (style == 0)
      addOneFloatInput();
    else if (style == 1)
      addPackedInputs();
    else
      addInputForEachField();
    if (!isPacked_ && oneIn(2))
      addHistory();
  }

  /// As DeepCTR has it.
  void addOneFloatInput() {
    Fields all = ids_;
    llvm::append_range(all, numbers_);
    const ValueId x = b_.addInput("x", ir::Type::f32({ir::Dim::batch(), std::ssize(all)}));
    for (const auto [place, field] : llvm::enumerate(all))
      if (const ValueId column = slice(x, static_cast<int64_t>(place)); field->rows > 0)
        addLookup(field, b_.add("to_int", {column}));
      else
        features_.push_back(column);
    addEntry("x", all);
  }

  void addPackedInputs() {
    const ValueId ids = b_.addInput("ids", ir::Type::i64({ir::Dim::batch(), std::ssize(ids_)}));
    for (const auto [place, field] : llvm::enumerate(ids_))
      addLookup(field, slice(ids, static_cast<int64_t>(place)));
    addEntry("ids", ids_);
    if (numbers_.empty())
      return;
    features_.push_back(
        b_.addInput("dense", ir::Type::f32({ir::Dim::batch(), std::ssize(numbers_)})));
    addEntry("dense", numbers_);
  }

  void addInputForEachField() {
    const bool hasOddNames = oneIn(5);
    for (Field *field : ids_) {
      std::string &name = inputNames_[field];
      name = hasOddNames ? name.substr(0, 1) + "_in" : name;
      addLookup(field, b_.addInput(name, ir::Type::i64({ir::Dim::batch()})));
      addEntry(name, {field});
    }
    for (Field *field : numbers_) {
      features_.push_back(b_.addInput(field->name, ir::Type::f32({ir::Dim::batch(), 1})));
      addEntry(field->name, {field});
    }
  }

  void addHistory() {
    const Field *item = ids_[1];
    const std::string split = oneOf({"|", "|", " ", ",", ";", ", "});
    const auto cell = [this, item, split](int row) {
      ir::Strings items(row == 0 ? kHistory : 1 + below(kHistory));
      for (std::string &each : items)
        each = fmt::format(fmt::runtime(split == ", " && item->cell(0)[0] == 'k' ? "'{}'" : "{}"),
                           item->cell(1));
      return fmt::format(fmt::runtime(split == ", " ? "[{}]" : "{}"), fmt::join(items, split));
    };
    history_ = addField(
        {.name = oneOf({"hist", "hist_items", "seen"}), .cell = cell, .isRaw = item->isRaw});
    const ValueId rows = b_.add(
        "lookup", {item->table, b_.addInput("hist", ir::Type::i64({ir::Dim::batch(), kHistory}))});
    const bool readsLast = oneIn(3);
    features_.push_back(asVector(readsLast
                                     ? slice(rows, kHistory - 1)
                                     : b_.add("reduce_sum", {rows}, {{"axes", ir::Ints{1}}})));
    addEntry("hist", {history_},
             {.hashNamespace = "items",
              .split = split.substr(0, 1),
              .maxLength = kHistory,
              .padSide = readsLast ? ir::PadSide::Left : ir::PadSide::Right});
    job_.entries[inputNames_[item]].hashNamespace = "items";
  }

  ValueId logits(int64_t count) {
    const ValueId all = joined(features_);
    return b_.add("matmul", {all, parameter({b_.shapeOf(all).back(), count})});
  }
  ValueId probability() { return b_.add("sigmoid", {logits(1)}); }

  void addOutput(const std::string &name, ValueId value, LossKind loss, const Fields &labels) {
    program_.outputs.push_back({.name = name, .value = value});
    job_.losses[name] = loss;
    const bool hasPositive = loss != LossKind::Mse && loss != LossKind::SoftmaxCrossEntropy &&
                             (yes_ == "yes" || no_ == "-1");
    addEntry(name, labels, {.positive = hasPositive ? ir::Strings{yes_} : ir::Strings{}});
  }

  /// One row in `period` is positive.
  Field *binaryLabel(const std::string &name, int period) {
    labels_.push_back(
        addField({name, [this, period](int row) { return row % period == 0 ? yes_ : no_; }}));
    return labels_.back();
  }
  Field *wholeLabel(const std::string &name, int first, int count) {
    labels_.push_back(
        addField({name, [=](int row) { return std::to_string(first + row % count); }}));
    return labels_.back();
  }

  void addHead() {
    const std::array<std::pair<const char *, const char *>, 5> spellings{
        {{"1", "0"}, {"1.0", "0.0"}, {"True", "False"}, {"yes", "no"}, {"1", "-1"}}};
    std::tie(yes_, no_) = spellings[below(spellings.size())];
    const int task = below(8);
    if (task < 3) {
      ValueId score = task == 0 ? logits(1) : probability();
      if (task == 2)
        score = b_.add("mul", {score, probability()});
      addOutput("out", score, task == 0 ? LossKind::BceWithLogits : LossKind::Bce,
                {binaryLabel(oneOf({"label", "click", "y", "is_click", "target", "subscribed"}),
                             2 + below(3))});
    } else if (task == 3) {
      addOutput("out", logits(1), LossKind::Mse,
                {wholeLabel(oneOf({"rating", "rating", "label", "dwell"}), 1, 5)});
    } else if (task == 4) {
      const ValueId scores = logits(kClasses);
      addOutput("out", oneIn(2) ? scores : b_.add("softmax", {scores}),
                LossKind::SoftmaxCrossEntropy,
                {wholeLabel(oneOf({"label", "class", "target", "topic"}), 0, kClasses)});
    } else {
      addTwoTasks(task);
    }
  }

  void addTwoTasks(int task) {
    Field *click = binaryLabel("click", 2), *buy = binaryLabel("buy", 6);
    if (task == 6) {
      addOutput("out", logits(2), LossKind::BceWithLogits, {click, buy});
      return;
    }
    const ValueId clicks = probability(), buys = b_.add("mul", {clicks, probability()});
    if (task == 5) {
      addOutput("out", joined({clicks, buys}), LossKind::Bce, {click, buy});
    } else {
      const bool saysRates = oneIn(2);
      addOutput(saysRates ? "ctr" : "p_click", clicks, LossKind::Bce, {click});
      addOutput(saysRates ? "ctcvr" : "p_buy", buys, LossKind::Bce, {buy});
    }
    // Only the product or the names show which task is which.
    if (oneIn(4))
      std::swap(labels_[0], labels_[1]);
  }

  void addDistractors() {
    if (oneIn(3))
      spare_.push_back(addField({oneOf({"timestamp", "ts", "event_time"}),
                                 [](int row) { return std::to_string(978'300'000 + 61 * row); }}));
    if (oneIn(10))
      spare_.push_back(
          addField({"note", [this](int) { return oneOf({"new offer", "sale, today", "plain"}); }}));
    if (oneIn(10))
      spare_.push_back(addField({"weekend", [this](int) { return oneOf({"0", "1"}); }}));
    if (oneIn(10))
      spare_.push_back(addField({"slot", [this](int) { return std::to_string(below(12)); }}));
  }

  /// Keeps an order only where neither names nor values could tell another.
  void arrange() {
    hasHeader_ = !oneIn(6);
    const bool areTold =
        llvm::all_of(ids_, std::mem_fn(&Field::isRaw)) || (hasHeader_ && !isPacked_);
    if (areTold && oneIn(2))
      std::ranges::reverse(ids_);
    std::vector<Fields> groups{ids_, numbers_, history_ != nullptr ? Fields{history_} : Fields{}};
    groups.insert(oneIn(3) ? groups.begin() : groups.end(), labels_);
    groups.push_back(spare_);
    if (hasHeader_)
      std::ranges::rotate(groups, groups.begin() + below(std::ssize(groups)));
    for (const Fields &group : groups)
      llvm::append_range(order_, group);
  }

  std::string nameInJob(const Field *field) const {
    return hasHeader_ ? field->name
                      : fmt::format("column_{}", llvm::find(order_, field) - order_.begin() + 1);
  }

  void writeRows() {
    const std::string separator = oneOf({",", ",", ",", "\t", ";", "|", "::"});
    for (int row = hasHeader_ ? -1 : 0; row < kRows; ++row) {
      ir::Strings cells;
      for (const Field *field : order_) {
        const std::string cell = row < 0 ? field->name : field->cell(row);
        cells.push_back(cell.find(separator) == std::string::npos ? cell : '"' + cell + '"');
      }
      job_.rows += fmt::format("{}\n", fmt::join(cells, separator));
    }
  }

  std::mt19937_64 random_;
  ir::Module module_;
  ir::Program program_;
  ir::Builder b_;
  KnownJob job_;
  std::list<Field> fields_;
  Fields ids_, numbers_, labels_, spare_, order_;
  Field *history_ = nullptr;
  std::map<const Field *, std::string> inputNames_;
  std::map<std::string, Fields> columnsOf_;
  ir::Values features_;
  std::string yes_, no_;
  bool isPacked_ = false, hasHeader_ = true;
};

} // namespace

KnownJob drawKnownJob(uint64_t seed) { return KnownJobMaker(seed).make(); }

} // namespace shardc::test
