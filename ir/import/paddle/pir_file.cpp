#include "ir/import/paddle/pir_file.h"

#include "ir/forms/json_view.h"
#include "ir/import/paddle/reader.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/Support/JSON.h>
#include <program_desc.pb.h>

namespace shardc::ir::paddle::pir {

/// What Paddle 3.3 writes.
static constexpr int64_t kNewestVersion = 4;

static bool hasKey(const JsonView &json, llvm::StringRef key) {
  const llvm::json::Object *object = json.value().getAsObject();
  return object != nullptr && object->get(key) != nullptr;
}

static JsonView itemAt(const JsonView &list, size_t index) {
  const std::vector<JsonView> items = list.items();
  if (index >= items.size())
    throw list.mustBe(fmt::format("a list of at least {}", index + 1));
  return items[index];
}

static int64_t integerIn(const JsonView &json) {
  if (const std::optional<bool> flag = json.value().getAsBoolean())
    return *flag ? 1 : 0;
  if (const std::optional<int64_t> integer = json.value().getAsInteger())
    return *integer;
  throw json.mustBe("a whole number");
}

static std::vector<int64_t> integersIn(const JsonView &json) {
  std::vector<int64_t> integers;
  llvm::transform(json.items(), std::back_inserter(integers), integerIn);
  return integers;
}

/// JSON has no infinity, so Paddle spells it out under another key.
static double realIn(const JsonView &attribute) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (hasKey(attribute, "VD"))
    return llvm::StringSwitch<double>(attribute["VD"].text())
        .Case("INF", kInfinity)
        .Case("-INF", -kInfinity)
        .Default(std::numeric_limits<double>::quiet_NaN());
  if (const std::optional<double> real = attribute["D"].value().getAsNumber())
    return *real;
  throw attribute["D"].mustBe("a number");
}

static int64_t dtypeNumber(const std::string &name) {
  if (name.starts_with("Undefined"))
    return -1;
  for (int number = 0; number <= paddle_wire::Type_MAX; ++number)
    if (dtypeName(static_cast<VarType>(number)) == name)
      return number;
  return paddle_wire::RAW;
}

static Attribute attributeIn(const JsonView &json);

template <typename T> static std::vector<T> elementsIn(const std::vector<JsonView> &items) {
  std::vector<T> elements;
  for (const JsonView &item : items) {
    const Attribute element = attributeIn(item);
    if (!std::holds_alternative<T>(element))
      throw item.mustBe("of the same kind as the rest of its list");
    elements.push_back(std::get<T>(element));
  }
  return elements;
}

/// An attribute of any other kind, such as a place, is its kind's name. No translation takes one.
static Attribute attributeIn(const JsonView &json) {
  std::string kind = json["#"].text();
  if (llvm::is_contained({"0.a_bool", "0.a_i32", "0.a_i64", "0.a_index"}, kind))
    return integerIn(json["D"]);
  if (kind == "0.a_f32" || kind == "0.a_f64")
    return realIn(json);
  if (kind == "0.a_str")
    return json["D"].text();
  if (kind == "1.a_dtype")
    return dtypeNumber(json["D"].text());
  if (kind == "1.a_intarray")
    return integersIn(json["D"]);
  if (kind != "0.a_array")
    return kind;
  const std::vector<JsonView> items = json["D"].items();
  const Attribute first = items.empty() ? Attribute() : attributeIn(items.front());
  if (std::holds_alternative<int64_t>(first))
    return elementsIn<int64_t>(items);
  if (std::holds_alternative<double>(first))
    return elementsIn<double>(items);
  return kind;
}

static Variable variableOfType(const JsonView &type) {
  constexpr auto kOther = static_cast<VarType>(paddle_wire::RAW);
  if (type["#"].text() != "0.t_dtensor")
    return {.kind = kOther};
  return {.dtype = llvm::StringSwitch<VarType>(itemAt(type["D"], 0)["#"].text())
                       .Case("0.t_bool", VarType::Bool)
                       .Case("0.t_i32", VarType::Int32)
                       .Case("0.t_i64", VarType::Int64)
                       .Case("0.t_f16", VarType::Float16)
                       .Case("0.t_f32", VarType::Float32)
                       .Case("0.t_f64", VarType::Float64)
                       .Case("0.t_ui8", static_cast<VarType>(paddle_wire::UINT8))
                       .Default(kOther),
          .dims = integersIn(itemAt(type["D"], 1))};
}

/// A file names a dialect by its number: 0 is `builtin`, and 1 is `pd_op`.
static std::string operationName(const std::string &written) {
  if (written.starts_with("0."))
    return "builtin" + written.substr(1);
  return written.starts_with("1.") ? written.substr(2) : written;
}

namespace {

class GraphReader {
public:
  explicit GraphReader(const std::string &file) : graph_{.file = file} {}

  Graph read(const JsonView &ops) && {
    size_t number = 0;
    for (const JsonView &json : ops.items()) {
      Operation op{.name = operationName(json["#"].text()), .number = number++};
      if (op.name == "p")
        readParameter(json, std::move(op));
      else
        readOperation(json, std::move(op));
    }
    return std::move(graph_);
  }

private:
  Id addValue(const JsonView &type) {
    if (type["#"].text() == "NULL")
      return kAbsent;
    graph_.values.push_back({.variable = variableOfType(type), .producer = graph_.ops.size()});
    return graph_.values.size() - 1;
  }

  Ids addValues(const JsonView &type) {
    if (type["#"].text() != "0.t_vec")
      return {addValue(type)};
    Ids ids;
    for (const JsonView &element : type["D"].items())
      ids.push_back(addValue(element));
    return ids;
  }

  void define(const JsonView &result, const Ids &ids) {
    const int64_t number = result["%"].count();
    if (number != 0 && !defined_.emplace(number, ids).second)
      throw result["%"].mustBe("the number of a new value");
  }

  const Ids &use(const JsonView &operand) const {
    const auto found = defined_.find(operand["%"].count());
    if (found == defined_.end())
      throw operand["%"].mustBe("the number of an earlier value");
    return found->second;
  }

  /// A parameter that is listed twice is one value.
  void readParameter(const JsonView &json, Operation op) {
    const std::string name = itemAt(json["A"], 3).text();
    if (const auto known = parameters_.find(name); known != parameters_.end()) {
      define(json["O"], {known->second});
      return;
    }
    const Id id = addValue(json["O"]["TT"]);
    if (id == kAbsent)
      throw json["O"].mustBe("a tensor");
    Value &value = graph_.values[id];
    value.isDistributed = integerIn(itemAt(json["A"], 0)) != 0;
    value.variable.name = name;
    value.variable.persistable = value.variable.isParameter = true;
    value.variable.stopGradient = hasKey(json, "OA") && integerIn(itemAt(json["OA"], 1)) != 0;
    define(json["O"], {parameters_[name] = id});
    op.name = "builtin.parameter";
    op.results = {{id}};
    graph_.ops.push_back(std::move(op));
  }

  void readOperation(const JsonView &json, Operation op) {
    op.hasRegions = hasKey(json, "regions");
    for (const JsonView &operand : json["I"].items())
      op.operands.push_back(use(operand));
    for (const JsonView &attribute : json["A"].items())
      op.attributes[attribute["N"].text()] = attributeIn(attribute["AT"]);

    const std::vector<JsonView> results = json["O"].items();
    const bool regroups = regroup(op, json);
    if (regroups && op.results.size() != results.size())
      throw json["O"].mustBe(fmt::format("a list of {}", op.results.size()));
    for (const auto [position, result] : llvm::enumerate(results)) {
      if (!regroups)
        op.results.push_back(addValues(result["TT"]));
      else if (result["TT"]["#"].text() == "NULL")
        dropGradient(op.result(position));
      define(result, op.results[position]);
    }
    if (hasKey(json, "OA") && (!regroups || op.name == "builtin.split"))
      readMarks(json["OA"], op);
    if (op.name == "data" || op.name == "feed")
      nameData(json, op);
    if (!regroups)
      graph_.ops.push_back(std::move(op));
  }

  /// A list of gradients has a type for each. Only its unpacking shows which are not computed.
  void dropGradient(Id id) {
    if (id == kAbsent || !graph_.producerOf(id).name.ends_with("_grad"))
      return;
    for (Ids &list : graph_.ops[graph_.values[id].producer].results)
      std::ranges::replace(list, id, kAbsent);
  }

  /// Gives the op its results if it only packs or unpacks a list.
  static bool regroup(Operation &op, const JsonView &json) {
    Ids all;
    const bool packs = op.name == "builtin.combine";
    if (!packs && op.name != "builtin.split" && op.name != "builtin.slice")
      return false;
    for (const Ids &operand : op.operands) {
      if (packs ? operand.size() != 1 : op.operands.size() != 1)
        throw json["I"].mustBe(packs ? "single tensors" : "one list");
      llvm::append_range(all, operand);
    }
    const auto index = static_cast<size_t>(op.get<int64_t>("index"));
    if (packs)
      op.results = {all};
    else if (op.name == "builtin.split")
      llvm::transform(all, std::back_inserter(op.results), [](Id id) { return Ids{id}; });
    else if (index < all.size())
      op.results = {{all[index]}};
    return true;
  }

  /// Each mark is a list with a flag for each result.
  void readMarks(const JsonView &marks, const Operation &op) {
    for (const JsonView &mark : marks.items()) {
      const std::string name = mark["N"].text();
      if (name != "persistable" && name != "stop_gradient")
        continue;
      for (const auto [ids, flag] :
           llvm::zip(op.results, elementsIn<int64_t>(mark["AT"]["D"].items())))
        for (const Id id : presentIn({ids})) {
          Variable &variable = graph_.values[id].variable;
          (name == "persistable" ? variable.persistable : variable.stopGradient) = flag != 0;
        }
    }
  }

  void nameData(const JsonView &json, const Operation &op) {
    if (op.result(0) == kAbsent || op.get<std::string>("name").empty())
      throw json.mustBe("an op with a name and a result");
    graph_.values[op.result(0)].variable.name = op.get<std::string>("name");
  }

  Graph graph_;
  /// By the file's number for the value.
  std::map<int64_t, Ids> defined_{{0, {kAbsent}}};
  std::map<std::string, Id> parameters_;
};

} // namespace

Ids presentIn(const std::vector<Ids> &lists) {
  Ids ids;
  for (const Ids &list : lists)
    llvm::copy_if(list, std::back_inserter(ids), [](Id id) { return id != kAbsent; });
  return ids;
}

Graph readGraph(std::string_view content, const std::string &file) {
  const JsonView json = JsonView::parse(content, file), header = json["base_code"];
  if (header["magic"].text() != "pir")
    throw header["magic"].mustBe("\"pir\"");
  if (const int64_t version = header["version"].count(); version > kNewestVersion)
    throw badInput(file, "this program has PIR version {}, and shardc reads up to {}", version,
                   kNewestVersion)
        .fix("save it with Paddle 3.3, or use a newer shardc");
  return GraphReader(file).read(itemAt(itemAt(json["program"]["regions"], 0)["blocks"], 0)["ops"]);
}

} // namespace shardc::ir::paddle::pir
