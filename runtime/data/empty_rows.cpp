#include "runtime/data/empty_rows.h"

#include "ir/job/data_formats.h"
#include "ir/support/error.h"
#include "ir/support/text.h"
#include "runtime/data/record_reader.h"

namespace shardc::runtime {

void noteEmptyRows(const Dataset &dataset) {
  if (!ir::hasFields(dataset.spec.format))
    return;
  for (size_t file = 0; file < dataset.files.size(); ++file) {
    const CsvLayout &layout = dataset.layouts[file];
    const std::string filler = std::string(" \t\"") + layout.separator;
    int64_t first = 0, count = 0;
    RecordReader records(dataset.files[file], "");
    while (const std::optional<Record> record = records.next())
      if (layout.width > 1 && record->line > layout.firstLine &&
          record->text.find_first_not_of(filler) == std::string_view::npos && count++ == 0)
        first = record->line;
    if (count > 0)
      warn(dataset.placeOf(file, first),
           fmt::format("{} with no value at all, from here on, will get no line of output",
                       counted(count, "row")));
  }
}

} // namespace shardc::runtime
