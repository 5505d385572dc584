#include "tools/driver/encodings.h"

#include "ir/core/data_formats.h"
#include "ir/core/dataflow.h"
#include "ir/core/feeds.h"
#include "ir/support/enum_names.h"
#include "ir/support/text.h"
#include "runtime/checkpoint/model_changes.h"

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::tools {

using namespace runtime;

namespace {

class EncodingCheck {
public:
  EncodingCheck(const ir::Module &plan, const Checkpoint &checkpoint, bool isWarmStart)
      : plan_(plan), checkpoint_(checkpoint), now_(plan.job->data),
        then_(checkpoint.plan().job->data), isWarmStart_(isWarmStart) {
    for (const ir::InputSpec &entry : then_.inputs)
      trainedColumns_.insert(entry.columns.begin(), entry.columns.end());
  }

  void run(const Dataset &dataset) const {
    std::set<std::string> inputs;
    const auto add = [&](const std::string &name) {
      const std::string input = ir::floatTwinOf(name).value_or(name);
      const ir::InputSpec *own = findOwnEntry(now_, input);
      if (own == nullptr || !own->isSampled())
        inputs.insert(input);
      else if (!own->negativesOf.empty())
        inputs.insert(own->negativesOf);
    };
    for (const Feed &feed : dataset.feeds)
      if (!feed.isSide)
        add(feed.name);
    for (const char *phase : {ir::phase::kQueries, ir::phase::kCandidates})
      if (const ir::Program *tower = plan_.findProgram(ir::Role::Trainer, phase))
        for (const ir::ValueId input : fedInputs(*tower))
          add(tower->nameOf(input));
    for (const std::string &input : inputs)
      checkInput(input);
    checkFirstIndex();
    checkPaddingIds();
    if (isWarmStart_)
      checkGrownTables();
  }

private:
  bool isLoaded(const std::string &parameter) const {
    return !isWarmStart_ || checkpoint_.givesWarmStart(plan_, parameter);
  }

  bool wereWeightsTrainedOn(const std::string &input) const {
    // In a format with slots, even an input that the model lacked has an entry.
    if (findOwnEntry(then_, input) == nullptr && !takesInput(checkpoint_.plan(), input))
      return false;
    const std::set<std::string> readers = firstReadersOf(plan_, input);
    return readers.empty() ||
           llvm::any_of(readers, [&](const std::string &name) { return isLoaded(name); });
  }

  void checkGrownTables() const {
    for (const ir::Parameter &table : plan_.parameters)
      if (table.isTable && !table.isHashed && isLoaded(table.name) &&
          table.rows() != checkpoint_.plan().parameter(table.name).rows() &&
          !computesIdsAlike(checkpoint_.plan(), plan_, table.name))
        throw badInput(checkpoint_.folder(),
                       "'{}' has grown, and the model now computes its ids with other offsets or "
                       "another modulus, so an id would find another's row",
                       table.name)
            .fix("keep those numbers and add rows only at the end, list the table in `fresh` under "
                 "[model], or pass --new-features if every id does keep its row");
  }

  static void dropAddedColumns(ir::InputSpec &now, const ir::InputSpec &then) {
    const llvm::ArrayRef<std::string> columns = now.columns;
    const size_t before = then.columns.size();
    if (columns.size() <= before || !columns.take_front(before).equals(then.columns))
      return;
    remark(now.place,
           fmt::format("'{}' now also reads {}", now.name, quotedList(columns.drop_front(before))));
    now.columns.resize(before);
  }

  void checkInput(const std::string &input) const {
    std::optional<ir::InputSpec> now = findEntry(now_, input), then = findEntry(then_, input);
    if (!now || !then)
      return;
    if (isWarmStart_) {
      then->place = now->place;
      if (now == then || !wereWeightsTrainedOn(input))
        return;
      dropAddedColumns(*now, *then);
    }
    checkCells(*now, *then);
    checkLists(*now, *then);
    checkColumns(*now, *then);
  }

  void checkFirstIndex() const {
    if (now_.format == ir::DataFormat::Libsvm && then_.format == now_.format)
      expectSame(now_.place, "[data]", "first_index", fmt::to_string(now_.firstIndex.value_or(1)),
                 fmt::to_string(then_.firstIndex.value_or(1)));
  }

  void checkPaddingIds() const {
    const auto before = paddingIdsOf(checkpoint_.plan());
    for (const auto &[table, ids] : paddingIdsOf(plan_))
      if (const auto then = before.find(table); then != before.end() && isLoaded(table))
        expectSame(plan_.job->path, fmt::format("'{}'", table), "padding_id", spell(ids),
                   spell(then->second));
  }

  static std::map<std::string, std::set<int64_t>> paddingIdsOf(const ir::Module &plan) {
    std::map<std::string, std::set<int64_t>> ids;
    for (const char *phase : {ir::phase::kForward, ir::phase::kTraining})
      if (const ir::Program *program = plan.findProgram(ir::Role::Model, phase))
        addPaddingIds(*program, ids);
    return ids;
  }

  static void addPaddingIds(const ir::Program &program,
                            std::map<std::string, std::set<int64_t>> &ids) {
    const std::vector<const ir::Op *> makers = definingOps(program);
    for (const ir::Op &op : program.ops)
      if (const ir::Op *table = op.is("lookup") ? makers[op.operands.front()] : nullptr;
          table != nullptr && table->is("read")) {
        const auto &padding = op.get<ir::Ints>("padding");
        ids[table->get<std::string>("parameter")].insert(padding.begin(), padding.end());
      }
  }

  static std::string spell(const std::set<int64_t> &ids) {
    return ids.empty() ? "none" : fmt::to_string(fmt::join(ids, ", "));
  }
  static std::string spell(const ir::Strings &texts) {
    return texts.empty() ? "none" : fmt::format("['{}']", fmt::join(texts, "', '"));
  }
  template <typename Number> static std::string spell(const std::optional<Number> &number) {
    return number ? fmt::to_string(*number) : "none";
  }

  void expectSame(const std::string &place, std::string_view owner, std::string_view key,
                  const std::string &now, const std::string &then) const {
    if (now != then)
      throw badInput(place, "{} has {} = {}, but {} was trained with {} = {}", owner, key, now,
                     checkpoint_.folder(), key, then)
          .fix("give it the value that it had in training, or pass --new-features if the change "
               "is meant");
  }
  void expectSame(const ir::InputSpec &entry, std::string_view key, const std::string &now,
                  const std::string &then) const {
    expectSame(entry.place, fmt::format("'{}'", entry.name), key, now, then);
  }

  void checkCells(const ir::InputSpec &now, const ir::InputSpec &then) const {
    const auto clipOf = [](const ir::InputSpec &entry) {
      return entry.clip ? fmt::format("[{}]", fmt::join(*entry.clip, ", ")) : "none";
    };
    expectSame(now, "hash", fmt::to_string(now.hash), fmt::to_string(then.hash));
    expectSame(now, "clip", clipOf(now), clipOf(then));
    expectSame(now, "transform", std::string(nameOf(now.transform)),
               std::string(nameOf(then.transform)));
    // Without the key, such a cell was a bad row and no number. Only an absent slot was 0.
    if (then.missing || then_.format == ir::DataFormat::Slots)
      expectSame(now, "missing", spell(now.missing), spell(then.missing));
    const auto isListed = [&](const std::string &text) {
      return llvm::is_contained(now.positive, text);
    };
    if (then.positive.empty() || !llvm::all_of(then.positive, isListed))
      expectSame(now, "positive", spell(now.positive), spell(then.positive));
  }

  void checkLists(const ir::InputSpec &now, const ir::InputSpec &then) const {
    const auto comesCut = [](const ir::DataSpec &data, const ir::InputSpec &entry) {
      return entry.split.empty() && (entry.maxLength || !ir::isTabular(data.format));
    };
    if (!comesCut(now_, now) && !comesCut(then_, then))
      expectSame(now, "split", fmt::format("'{}'", now.split), fmt::format("'{}'", then.split));
    expectSame(now, "max_length", spell(now.maxLength), spell(then.maxLength));
    // To state the default changes what becomes of a 0, if that is hashed or transformed.
    const bool changesZero = now.hash || now.clip || now.transform != ir::Transform::None;
    if (changesZero || now.pad.value_or(0) != then.pad.value_or(0))
      expectSame(now, "pad", spell(now.pad), spell(then.pad));
    expectSame(now, "pad_side", std::string(nameOf(now.padSide)),
               std::string(nameOf(then.padSide)));
    expectSame(now, "offsets_of", now.offsetsOf, then.offsetsOf);
  }

  /// A column may have a new name. One that training read elsewhere is in the wrong place.
  void checkColumns(const ir::InputSpec &now, const ir::InputSpec &then) const {
    const auto isMoved = [&](const auto &pair) {
      const auto &[column, before] = pair;
      return column != before && trainedColumns_.contains(column);
    };
    if (now.columns.size() != then.columns.size() || now.transform == ir::Transform::Standardize ||
        llvm::any_of(llvm::zip(now.columns, then.columns), isMoved))
      expectSame(now, "columns", spell(now.columns), spell(then.columns));
    if (now.hash)
      expectSame(now, "namespace", spell(namespacesOf(now)), spell(namespacesOf(then)));
    if (now.columns != then.columns)
      warn(now.place, fmt::format("'{}' reads {}, but was trained on {}", now.name,
                                  quotedList(now.columns), quotedList(then.columns)));
  }

  const ir::Module &plan_;
  const Checkpoint &checkpoint_;
  const ir::DataSpec &now_, &then_;
  bool isWarmStart_;
  std::set<std::string> trainedColumns_;
};

} // namespace

void checkSameEncoding(const ir::Module &plan, const Dataset &dataset,
                       const Checkpoint &checkpoint) {
  if (checkpoint.plan().job)
    EncodingCheck(plan, checkpoint, /*isWarmStart=*/false).run(dataset);
}

void checkEncodingForWarmStart(const ir::Module &plan, const Dataset &dataset,
                               const Checkpoint &checkpoint) {
  if (checkpoint.plan().job)
    EncodingCheck(plan, checkpoint, /*isWarmStart=*/true).run(dataset);
}

} // namespace shardc::tools
