#include "ir/import/paddle/startup.h"

#include "ir/import/paddle/startup_values.h"
#include "ir/support/error.h"
#include "ir/support/text.h"

namespace shardc::ir::paddle {

static void checkShape(const Parameter &parameter, const Program &startup) {
  const Variable *variable = startup.find(parameter.name);
  if (variable == nullptr)
    return;
  const Shape shape(variable->dims.begin(), variable->dims.end());
  Shape expected = parameter.shape;
  if (parameter.isHashed && !shape.empty())
    expected.front() = shape.front();
  if (shape != expected)
    throw badInput(startup.file, "'{}' has the shape {} here, but {} in the model", parameter.name,
                   toString(shape), toString(parameter.shape))
        .fix("use the startup program that was saved with this model");
}

static void initialize(Parameter &parameter, const StartupValue &value, const std::string &file) {
  if (value.obstacle != nullptr)
    throw badInput(file, "{} helps to initialize '{}' in a way that shardc cannot follow",
                   value.obstacle->label, parameter.name)
        .fix("choose one of Paddle's own initializers, or leave out `startup` and give the saved "
             "variables as `weights`");
  parameter.initializer = value.recipe;
  if (!value.recipe.kind.empty())
    return;
  if (parameter.isHashed)
    throw badInput(file, "'{}' is given values, but a hashed table starts empty", parameter.name)
        .fix("give it a constant, uniform or normal initializer");
  if (std::ssize(value.values) != parameter.elements())
    throw badInput(file, "'{}' is given {}, but its shape {} holds {}", parameter.name,
                   counted(std::ssize(value.values), "value"), toString(parameter.shape),
                   parameter.elements())
        .fix("use the startup program that was saved with this model");
  parameter.initial = Bytes::own(value.values);
}

void applyStartup(Module &module, const Program &startup) {
  const StartupValues values = evaluateStartup(startup);
  bool writesAny = module.parameters.empty();
  for (Parameter &parameter : module.parameters) {
    const auto found = values.find(parameter.name);
    if (found == values.end())
      continue;
    checkShape(parameter, startup);
    initialize(parameter, found->second, startup.file);
    writesAny = true;
  }
  if (!writesAny)
    throw badInput(startup.file, "this program initializes none of the model's parameters")
        .fix("name the startup program that was saved with this model");
}

} // namespace shardc::ir::paddle
