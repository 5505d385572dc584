#include "tools/cli/init/imagined_file.h"

#include "tools/cli/init/choice.h"

#include <fmt/format.h>

namespace shardc::tools {

using runtime::ColumnSurvey;
using runtime::FileSurvey;

static ColumnSurvey imagineColumn(const Choice &choice, int64_t position) {
  constexpr double kLargeNumber = 1000;
  const Need &need = choice.need;
  const bool isId =
      need.uses.overAll().isId && (need.kind == Need::Kind::Ids || need.uses.at(position).isId);
  ColumnSurvey column{.split = need.isFlatList || need.isSequence ? "|" : "",
                      .isNumeric = !isId,
                      .isWhole = !isId,
                      .least = 0,
                      .most = kLargeNumber,
                      .shortest = 1,
                      .longest = 1};
  if (need.kind == Need::Kind::Label) {
    const int64_t classes = choice.output ? choice.output->width / need.width : 2;
    column.most = static_cast<double>(std::max<int64_t>(classes - 1, 1));
  }
  return column;
}

FileSurvey imagineFile(const ModelNeeds &model) {
  FileSurvey survey;
  for (Choice &choice : openChoices(model)) {
    Need &need = choice.need;
    if (choice.output && choice.output->kind != ir::OutputKind::Probability)
      need.width = 1;
    const int64_t count = need.isFlatList ? 1 : need.width / (need.isSequence ? need.length : 1);
    for (int64_t position = 0; position < count; ++position) {
      survey.columns.push_back(imagineColumn(choice, position));
      survey.columns.back().name =
          count == 1 ? need.name : fmt::format("{}_{}", need.name, position);
    }
  }
  return survey;
}

} // namespace shardc::tools
