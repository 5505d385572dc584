#include "ir/core/initial_state.h"
#include "ir/core/keyed_rows.h"
#include "ir/core/verifier.h"
#include "ir/forms/migration.h"
#include "ir/forms/parameter_flags.h"
#include "ir/forms/text_form.h"
#include "ir/forms/text_program_parser.h"
#include "ir/forms/version.h"
#include "ir/job/job_file.h"

#include <map>
#include <set>

namespace shardc::ir {

namespace {

class ModuleParser {
public:
  ModuleParser(std::string_view text, const std::string &file) : in_(text, file) {
    module_.file = file;
  }

  Module run() {
    parseVersion();
    for (in_.endLine(); !in_.atEnd(); in_.endLine())
      parseDeclaration();
    if (!awaitingValues_.empty())
      throw in_.expected(fmt::format("the values of '{}'", awaitingValues_.begin()->first));
    migrate(module_, version_);
    return std::move(module_);
  }

private:
  void parseVersion() {
    in_.skipBlankLines();
    const std::string place = in_.place();
    if (!in_.acceptWord("shardc"))
      throw badInput(place, "this is not shardc's text form")
          .fix(fmt::format("start the file with the line `shardc {}`", kFormVersion));
    version_ = in_.number<int64_t>();
    checkVersion(version_, kFormVersion, place);
  }

  void parseDeclaration() {
    static const std::map<std::string, void (ModuleParser::*)()> kParsers{
        {"cluster", &ModuleParser::parseCluster}, {"context", &ModuleParser::parseContext},
        {"group", &ModuleParser::parseGroup},     {"job", &ModuleParser::parseJobBlock},
        {"symbol", &ModuleParser::parseSymbol},   {"parameter", &ModuleParser::parseParameter},
        {"program", &ModuleParser::parseProgram}, {"values", &ModuleParser::parseValues},
        {"device", &ModuleParser::parseDevice}};
    start_ = in_.place();
    const std::string keyword = in_.name("a declaration");
    const auto found = kParsers.find(keyword);
    if (found == kParsers.end()) {
      Strings known;
      for (const auto &entry : kParsers)
        known.push_back(entry.first);
      throw badInput(start_, "unknown declaration '{}'", keyword).fix(suggest(keyword, known));
    }
    (this->*found->second)();
  }

  void declareOnce(std::string_view keyword) {
    if (!declared_.insert(keyword).second)
      throw badInput(start_, "the {} is declared twice", keyword).fix("remove one of them");
  }

  /// Reads a declaration's optional words, which come in any order. Empty after the last.
  std::string nextOption(const Strings &known) {
    if (in_.nextWord().empty())
      return "";
    const std::string place = in_.place();
    std::string option = in_.name("an option");
    if (std::ranges::find(known, option) == known.end())
      throw badInput(place, "unknown option '{}'", option).fix(suggest(option, known));
    return option;
  }

  void parseCluster() {
    declareOnce("cluster");
    Cluster &cluster = module_.cluster;
    cluster.mode = in_.enumerator<Mode>("mode");
    const Strings known{"trainers", "servers", "layout", "max_staleness", "geo_steps"};
    for (std::string option; !(option = nextOption(known)).empty();)
      if (option == "layout")
        cluster.layout = in_.enumerator<Layout>("layout");
      else if (option == "max_staleness")
        cluster.maxStaleness = in_.number<int>();
      else if (option == "geo_steps")
        cluster.geoSteps = in_.number<int>();
      else
        (option == "trainers" ? cluster.trainers : cluster.servers) = in_.number<int>();
  }

  void parseDevice() {
    declareOnce("device");
    module_.device = in_.enumerator<DeviceKind>("device");
  }

  void parseJobBlock() {
    declareOnce("job");
    std::string path = in_.name("the job's path"), text;
    in_.expect("{");
    for (in_.endLine(); !in_.accept("}"); in_.endLine()) {
      if (in_.at("|"))
        (text += in_.rawLine()) += '\n';
      else if (in_.at("\""))
        text += in_.name("a line");
      else
        throw in_.expected("'|' and a line of the job, or '}'");
    }
    try {
      module_.job = parseStoredJob(text, std::move(path));
    } catch (const Error &error) {
      throw error.note(start_, "the job is stored here");
    }
  }

  void parseSymbol() {
    std::string name = in_.name("a symbol");
    in_.expect("<=");
    module_.symbols.push_back({.name = std::move(name), .bound = text::parseDim(in_)});
  }

  Recipe parseRecipe() {
    Recipe recipe{.kind = in_.name("a kind")};
    in_.list("{", "}", [&] {
      const std::string name = in_.name("a setting");
      in_.expect("=");
      recipe.settings[name] = in_.number<double>();
    });
    return recipe;
  }

  void parseParameterOptions(Parameter &parameter) {
    Strings known{"state",    "row_state",   "init",        "update",
                  "max_rows", "admit_after", "expire_after"};
    for (const auto &[word, flag] : text::kParameterFlags)
      known.emplace_back(word);
    for (std::string option; !(option = nextOption(known)).empty();) {
      if (option == "state" || option == "row_state")
        (option == "state" ? parameter.state : parameter.rowState) =
            in_.names("the name of a state");
      if (option == "max_rows" || option == "admit_after")
        (option == "max_rows" ? parameter.maxRows : parameter.admitAfter) = in_.number<int64_t>();
      if (option == "expire_after")
        parameter.expireAfter = in_.number<int64_t>();
      if (option == "init" || option == "update")
        (option == "init" ? parameter.initializer : parameter.update) = parseRecipe();
      for (const auto &[word, flag] : text::kParameterFlags)
        parameter.*flag |= option == word;
    }
  }

  void parseParameter() {
    module_.parameters.push_back({.name = in_.name("a parameter's name")});
    Parameter &parameter = module_.parameters.back();
    in_.expect(":");
    if (!in_.acceptWord("f32"))
      throw in_.expected("'f32'");
    parameter.shape = text::parseShape(in_);
    parseParameterOptions(parameter);
    if (!in_.accept("="))
      return;
    if (in_.acceptWord("below"))
      awaitingValues_.emplace(parameter.name, module_.parameters.size() - 1);
    else
      parseInitial(parameter);
  }

  void parseValues() {
    const std::string name = in_.name("a parameter's name");
    const auto awaiting = awaitingValues_.extract(name);
    if (awaiting.empty())
      throw badInput(start_, "no parameter '{}' is waiting for values", name)
          .fix("give them once, after a declaration of the parameter that ends in `= below`");
    parseInitial(module_.parameters[awaiting.mapped()]);
  }

  void parseKeyedRows(Parameter &table) {
    if (!in_.acceptWord("ids"))
      throw in_.expected("'ids', with which a hashed table's values start");
    std::vector<uint64_t> ids = in_.numbers<uint64_t>();
    std::vector<float> values = in_.numbers<float>();
    if (!shapeProblem(table.shape) && !table.shape.empty() &&
        values.size() != ids.size() * table.width())
      throw badInput(start_, "the hashed table '{}' has {} for {} of width {}", table.name,
                     counted(std::ssize(values), "value"), counted(std::ssize(ids), "row"),
                     table.width())
          .fix("correct the ids or the values");
    table.initialIds = Bytes::own(std::move(ids));
    table.initial = Bytes::own(std::move(values));
  }

  void parseInitial(Parameter &parameter) {
    if (parameter.isHashed) {
      parseKeyedRows(parameter);
      return;
    }
    std::vector<float> values = in_.numbers<float>();
    if (!shapeProblem(parameter.shape) && std::ssize(values) != parameter.elements() &&
        !areFirstRows(module_, parameter, std::ssize(values)) &&
        !areWeightsAndState(parameter, std::ssize(values)))
      throw badInput(start_, "the parameter '{}' has {}, but its shape {} needs {}", parameter.name,
                     counted(std::ssize(values), "value"), toString(parameter.shape),
                     parameter.elements())
          .fix("correct the shape or the values");
    parameter.initial = Bytes::own(std::move(values));
  }

  std::vector<Section> parseSections() {
    std::vector<Section> sections;
    in_.list("[", "]", [&] {
      Section &section = sections.emplace_back();
      section.server = in_.number<int>();
      in_.expect(":");
      section.size = in_.number<int64_t>();
      if (in_.at("\"") || !in_.nextWord().empty())
        section.name = in_.name("a section's name");
    });
    return sections;
  }

  void parseGroup() {
    Group &group = module_.groups.emplace_back();
    group.name = in_.name("a group's name");
    group.parameters = in_.names("a parameter's name");
    Strings known{"sparse", "no_gradient", "sections"};
    if (version_ >= 2)
      known.emplace_back("placement");
    for (std::string option; !(option = nextOption(known)).empty();)
      if (option == "sparse")
        group.isSparse = true;
      else if (option == "no_gradient")
        group.hasGradient = false;
      else if (option == "placement")
        group.placement = in_.enumerator<Placement>("placement");
      else
        group.sections = parseSections();
  }

  void parseContext() {
    module_.contexts.push_back({.name = in_.name("a context's name")});
    CommContext &context = module_.contexts.back();
    context.direction = in_.enumerator<Direction>("direction");
    context.kind = in_.enumerator<ContextKind>("kind of context");
    context.parameters = in_.names("a parameter's name");
    for (std::string option; !(option = nextOption({"table_id", "wire", "sections"})).empty();)
      if (option == "table_id")
        context.tableId = in_.number<int>();
      else if (option == "wire")
        context.wire = in_.enumerator<WireType>("wire");
      else
        context.sections = parseSections();
  }

  void parseProgram() { module_.programs.push_back(text::parseProgram(in_)); }

  text::Scanner in_;
  Module module_;
  int64_t version_ = kFormVersion;
  /// The place of the declaration that is being read.
  std::string start_;
  std::set<std::string_view> declared_;
  /// The index of each parameter that is declared `= below` and has no values yet.
  std::map<std::string, size_t> awaitingValues_;
};

} // namespace

Module parseText(std::string_view text, const std::string &file) {
  Module module = ModuleParser(text, file).run();
  verify(module);
  return module;
}

bool looksLikeText(std::string_view content) {
  text::Scanner in(content, "");
  in.skipBlankLines();
  return in.acceptWord("shardc");
}

} // namespace shardc::ir
