#pragma once

#include "tests/support/command/command.h"

#include <fmt/format.h>

#include <filesystem>

namespace shardc::test {

/// A model in the text form, with a job that trains it on rows.csv.
struct TextJob {
  /// What follows "shardc 1".
  std::string model;
  /// The inside of [data.inputs], which other sections may follow.
  std::string inputs;
  std::string rows;

  std::string write(const TempDir &dir) const {
    dir.write("model.ir", "shardc 1\n" + model);
    dir.write("rows.csv", rows);
    return dir.write("job.toml", "model.file = 'model.ir'\nloss.kind = 'mse'\n"
                                 "optimizer = { rule = 'sgd', lr = 0.1 }\n"
                                 "data.train = 'rows.csv'\n[data.inputs]\n" +
                                     inputs);
  }
  /// The values that `predict` gives the rows, without its header.
  std::string predictions() const {
    const TempDir dir;
    const std::string lines = outputOf({"predict", write(dir), "--input", dir.path("rows.csv")});
    return lines.substr(lines.find('\n') + 1);
  }
  std::string refusal(const char *command = "predict") const {
    const TempDir dir;
    const Words words{command, write(dir)};
    return refusalOf(words.front() == "run" ? words
                                            : words + Words{"--input", dir.path("rows.csv")});
  }
};

/// A model that gives back its input x.
inline std::string echoOf(const std::string &type) {
  return fmt::format(
      "program @model.forward(%x: {0}) {{\n  %y = max %x, %x : {0}\n  return %y\n}}\n", type);
}

inline std::string casePath(const std::string &name, const std::string &file) {
  return sourcePath("tests/fixtures/cases/" + name + "/" + file);
}

/// Copies the case, with one part of its job replaced. Gives the job's path.
inline std::string editedCase(const TempDir &dir, const std::string &name,
                              const std::string &from = "", const std::string &to = "") {
  std::filesystem::copy(casePath(name, ""), dir.path(), std::filesystem::copy_options::recursive);
  std::string job = readText(dir.path("job.toml"));
  return dir.write("job.toml", job.replace(job.find(from), from.size(), to));
}

inline std::string predictionsOfCase(const std::string &name) {
  return outputOf({"predict", casePath(name, "job.toml"), "--input", casePath(name, "train.csv")});
}

} // namespace shardc::test
