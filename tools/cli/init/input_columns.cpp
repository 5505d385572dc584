#include "tools/cli/init/input_columns.h"

namespace shardc::tools {

using runtime::ColumnSurvey;

InputColumns inputColumnsOf(const Choice &choice) {
  const Need &need = choice.need;
  InputColumns fed;
  int64_t first = 0;
  for (const ColumnSurvey *column : choice.columns) {
    const int64_t count = choice.areLists ? need.length : column->longest;
    const bool hasOwnPositions = !need.isFlatList && first + count <= need.width;
    fed.push_back(
        {&choice, column, hasOwnPositions ? need.uses.over(first, count) : need.uses.overAll()});
    first += count;
  }
  return fed;
}

} // namespace shardc::tools
