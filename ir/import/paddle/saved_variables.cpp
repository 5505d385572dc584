#include "ir/import/paddle/saved_variables.h"

#include "ir/forms/partial_weights.h"
#include "ir/import/common/foreign_file.h"
#include "ir/import/paddle/pairs.h"
#include "ir/import/paddle/saved_record.h"
#include "ir/support/error.h"
#include "ir/support/files.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>

#include <filesystem>
#include <functional>
#include <set>

namespace shardc::ir::paddle {

namespace fs = std::filesystem;
using Variables = std::vector<Variable>;

namespace {

struct Saved {
  SavedRecord record;
  Bytes owner;
};
using SavedByName = std::map<std::string, Saved>;

} // namespace

/// The persistable variables, by name. A hashed table may be saved with any number of rows.
static Variables persistables(const Program &program, const Module &module) {
  Variables variables;
  for (const auto &[name, where] : program.index) {
    Variable variable = *program.find(name);
    if (!variable.persistable ||
        (variable.kind != VarType::LodTensor && variable.kind != VarType::SelectedRows))
      continue;
    const Parameter *parameter = module.findParameter(name);
    if (parameter != nullptr && parameter->isHashed && !variable.dims.empty())
      variable.dims.front() = -1;
    variables.push_back(std::move(variable));
  }
  return variables;
}

/// The only useful integer variables are counters, such as a schedule's.
static bool isWanted(VarType dtype, const Ints &dims) {
  return dtype == VarType::Float32 ||
         (dtype == VarType::Int64 && (dims.empty() || dims == Ints{1}));
}

static Error pickled(const std::string &path) {
  return badInput(path, "these weights are pickled, as paddle.save and paddle.static.save write "
                        "them, and only Python reads that")
      .fix("load them in Paddle, and save them with paddle.static.save_vars or "
           "save_inference_model, or as safetensors");
}

static Error holdsNone(const std::string &folder, const Strings &parameters) {
  std::error_code ignored;
  std::map<std::string, std::string> byExtension;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder, ignored))
    byExtension[entry.path().extension()] = entry.path();
  const bool hasCombined = byExtension.contains(".pdiparams");
  if (!hasCombined && byExtension.contains(".pdparams"))
    return pickled(byExtension[".pdparams"]);
  return badInput(folder, "this folder has no file named {}", quotedList(parameters, "or"))
      .fix(hasCombined ? fmt::format("name the combined file, {}", byExtension[".pdiparams"])
                       : "name the folder of saved variables, or the one combined file");
}

static SavedByName readFolder(const Variables &variables, const std::string &folder) {
  SavedByName saved;
  for (const Variable &variable : variables) {
    // A name may have slashes, but must not lead out of the folder.
    const fs::path name = variable.name, file = folder / name;
    std::error_code ignored;
    if (!isWanted(variable.dtype, variable.dims) || name.is_absolute() ||
        llvm::is_contained(name, "..") || !fs::is_regular_file(file, ignored))
      continue;
    const Bytes content = readFile(file);
    if (looksLikePickle(content.view()))
      throw pickled(file);
    std::string_view rest = content.view();
    saved[variable.name] = {.record = takeRecord(rest, variable, file), .owner = content};
    if (!rest.empty())
      throw badInput(file.string(), "this file goes on for {} after '{}'",
                     counted(std::ssize(rest), "byte"), variable.name)
          .fix("save the variables again");
  }
  return saved;
}

/// A combined file has no names, so its writer's choice of variables must be guessed: all that
/// persist, those of an export for inference with or without its metrics, or the parameters alone.
static std::vector<Variables> possibleContents(const Program &program, const Variables &all) {
  std::set<std::string> read;
  for (const Block &block : program.blocks)
    for (const Node &node : block.nodes)
      if (node.isForward())
        for (const auto &[slot, names] : node.inputs)
          read.insert(names.begin(), names.end());
  const Strings parameters = parameterNames(program);
  std::vector<Variables> choices{all};
  const auto narrow = [&](const auto &keeps) {
    Variables fewer;
    llvm::copy_if(choices.back(), std::back_inserter(fewer), keeps);
    choices.push_back(std::move(fewer));
  };
  narrow([&](const Variable &variable) { return read.contains(variable.name); });
  narrow([](const Variable &variable) { return variable.dtype == VarType::Float32; });
  narrow([&](const Variable &variable) {
    return std::ranges::binary_search(parameters, variable.name);
  });
  // all_parameters() also lists those that no op reads.
  Variables declared;
  llvm::copy_if(all, std::back_inserter(declared), std::mem_fn(&Variable::isParameter));
  if (!declared.empty())
    choices.push_back(std::move(declared));
  return choices;
}

static SavedByName readCombined(const std::vector<Variables> &choices, const std::string &file) {
  const Bytes content = readFile(file);
  if (looksLikePickle(content.view()))
    throw pickled(file);
  // If no guess fits, the one that got furthest best explains why.
  std::map<size_t, Error> errorsByProgress;
  for (const Variables &variables : choices) {
    SavedByName saved;
    std::string_view rest = content.view();
    try {
      for (const Variable &variable : variables)
        saved[variable.name] = {.record = takeRecord(rest, variable, file), .owner = content};
      if (!rest.empty())
        throw badInput(file, "this file goes on for {} after the model's {}",
                       counted(std::ssize(rest), "byte"),
                       counted(std::ssize(variables), "variable"))
            .fix("use variables that were saved from this model");
      return saved;
    } catch (const Error &error) {
      errorsByProgress.insert_or_assign(saved.size(), error);
    }
  }
  throw Error(errorsByProgress.rbegin()->second);
}

static void setInitial(Parameter &parameter, const SavedRecord &record, const std::string &path) {
  if (parameter.isHashed) {
    setKeyedRows(parameter, record);
    return;
  }
  parameter.initial = Bytes::own(floatsOf(record));
  if (record.rows && std::ssize(*record.rows) < record.dims.front())
    warn(path, fmt::format("only {} of the {} rows of '{}' are saved, so the others start at zero",
                           record.rows->size(), record.dims.front(), parameter.name));
}

Strings unreadParameters(const Program &program) {
  std::set<std::string> read;
  for (const Block &block : program.blocks)
    for (const Node &node : block.nodes)
      for (const Strings &names : llvm::make_second_range(node.inputs))
        read.insert(names.begin(), names.end());
  Strings unread;
  for (const std::string &name : llvm::make_first_range(program.index))
    if (program.find(name)->persistable && !read.contains(name))
      unread.push_back(name);
  return unread;
}

std::map<std::string, std::vector<float>> loadSavedVariables(Module &module, const Program &program,
                                                             const std::string &path) {
  std::error_code ignored;
  const bool isFolder = fs::is_directory(path, ignored);
  const Variables all = persistables(program, module);
  SavedByName saved =
      isFolder ? readFolder(all, path) : readCombined(possibleContents(program, all), path);
  std::erase_if(saved, [](const auto &entry) {
    return !isWanted(entry.second.record.dtype, entry.second.record.dims);
  });

  Strings lacking;
  bool holdsAny = false;
  for (Parameter &parameter : module.parameters)
    if (const auto found = saved.extract(parameter.name)) {
      setInitial(parameter, found.mapped().record, path);
      holdsAny = true;
    } else if (program.find(parameter.name) != nullptr) {
      lacking.push_back(parameter.name);
    }
  if (!lacking.empty() && !holdsAny && isFolder)
    throw holdsNone(path, lacking);
  checkPartialWeights(module, lacking, path);

  std::map<std::string, std::vector<float>> others;
  for (const auto &[name, variable] : saved)
    others[name] = floatsOf(variable.record);
  return others;
}

} // namespace shardc::ir::paddle
