#pragma once

#include "runtime/data/arrow/columnar_file.h"
#include "runtime/data/text/wanted_column.h"

#include <variant>

/// Finds a job's columns in columnar files.
namespace shardc::runtime {

/// A column of the file by its index, or the cell that a `key=value` folder gives.
using ColumnSource = std::variant<int, std::string>;

/// Throws unless the file or its path has each wanted column once, with a type that suits it.
std::vector<ColumnSource> matchSchema(const ColumnarFile &file,
                                      const std::vector<WantedColumn> &wanted);

/// Holds the files of one data set to the same kinds of column. Numbers of any type are one kind,
/// since pandas turns integers into floats in a part that has a null.
class SchemaAgreement {
public:
  explicit SchemaAgreement(const std::vector<WantedColumn> &wanted)
      : wanted_(wanted), first_(wanted.size()) {}

  void add(const ColumnarFile &file);

private:
  struct Seen {
    std::string path;
    columnar::Column column;
  };

  const std::vector<WantedColumn> &wanted_;
  std::vector<std::optional<Seen>> first_;
};

} // namespace shardc::runtime
