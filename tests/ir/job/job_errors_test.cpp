#include "ir/job/job_file.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

std::string refusal(const std::string &text) {
  return errorOf([&] { ir::parseJob(text, "job.toml"); });
}

/// Each text has its mistake on its last line.
void expectRefused(std::initializer_list<std::pair<std::string, std::string>> cases) {
  for (const auto &[text, words] : cases) {
    const std::string place = fmt::format("job.toml:{}: ", std::ranges::count(text, '\n') + 1);
    EXPECT_THAT(refusal(text), AllOf(HasSubstr(place), HasSubstr(words))) << text;
  }
}

TEST(JobErrors, ATypingErrorGetsTheNearestName) {
  EXPECT_EQ(refusal("[train]\n\nepoch = 2\n"),
            "job.toml:3: error: unknown key 'train.epoch'\nfix: did you mean 'epochs'?");
  expectRefused({
      {"[optimiser]", "did you mean 'optimizer'?"},
      {"[optimizer]\nrule = 'Adam'", "did you mean 'adam'?"},
      {"[optimizer.tables]\nbeta_1 = 0.9", "did you mean 'beta1'?"},
      {"[loss]\nkind = 'bce_with_logit'", "did you mean 'bce_with_logits'?"},
      {"[data.inputs]\nx = { column = ['a'] }", "did you mean 'columns'?"},
      {"[data.inputs]\nx = { columns = 'a', transform = 'standardise' }", "'standardize'?"},
      {"[model]\ncheckpoint = 'c'", "use 'file', 'startup', 'weights', 'frozen' or 'fresh'"},
  });
}

TEST(JobErrors, AModelsOwnLossTakesNoLabel) {
  EXPECT_THAT(refusal("loss = { kind = 'model', label = 'y' }"), HasSubstr("'label' does nothing"));
}

TEST(JobErrors, KeysOfAnotherFormat) {
  expectRefused({
      {"[data]\nslot_order = 'value:slot'", "does nothing with format = \"csv\""},
      {"[data]\nslot_order = 'value-slot'", "did you mean 'value:slot'?"},
      {"[data]\nformat = 'slots'\ncolumns = ['a']", "does nothing with format = \"slots\""},
      {"[data]\nformat = 'multislot'\ninputs.x.split = '|'", "does nothing with format"},
      {"[data.inputs]\n'*' = { hash = true }", "does nothing with format = \"csv\""},
      {"[data]\nformat = 'slots'\ninputs.'*'.columns = 'a'", "can have no 'columns'"},
  });
}

TEST(JobErrors, ListsAndFormats) {
  expectRefused({
      {"data.inputs.x = { columns = 'a', pad_side = 'left' }", "no 'max_length'"},
      {"data.inputs.x = { columns = 'a', split = '|', pad = 2 }", "no 'max_length'"},
      {"data.inputs.x = { columns = 'a', split = '|', max_length = 0 }", "from 1 to"},
      {"data.inputs.x = { offsets_of = 'a', hash = true }", "does nothing beside 'offsets_of'"},
      {"[data]\nformat = 'libsvm'\ninputs.x.columns = 'indexes'", "'indices'"},
      {"[data]\nformat = 'criteo'\ncolumns = ['a']", "a criteo row has 40"},
      {"data.first_index = 0", "does nothing with format"},
      {"data.separator = 'ab'", "one ASCII character"},
      {"data.decimal = ';'", "data.decimal"},
  });
}

TEST(JobErrors, WrongTypes) {
  expectRefused({
      {"[train]\nbatch = '32'", "but it is the text \"32\""},
      {"[train]\nbatch = 32.5", "must be an integer"},
      {"[train]\nshuffle = 1", "must be true or false"},
      {"[optimizer]\nlr = true", "'optimizer.lr' must be a finite number"},
      {"optimizer = 'adam'", "'optimizer' must be a table"},
      {"[model]\nfile = ['a']", "must be text"},
      {"[model]\nfile = ''", "empty name"},
      {"[data]\ntrain = ['a',\n3]", "must be text"},
      {"[data.inputs]\nx = 'age'", "'data.inputs.x' must be a table"},
      {"[data.inputs]\nx = { columns = 'a', clip = 3 }", "[low, high]"},
  });
}

TEST(JobErrors, ValuesOutOfRange) {
  expectRefused({
      {"train.batch = 0", "from 1 to 16777216, but it is 0"},
      {"train.batch = 16777217", "from 1 to 16777216"},
      {"train.epochs = 0", "'train.epochs'"},
      {"train.seed = -1", "0 or more"},
      {"train.shuffle_window = 0", "'train.shuffle_window'"},
      {"optimizer.lr = -0.1", "0 or more"},
      {"optimizer.lr = nan", "finite"},
      {"optimizer.lr = inf", "finite"},
      {"optimizer.lr = 1e39", "'optimizer.lr'"},
      {"optimizer.beta2 = 1", "below 1"},
      {"optimizer.epsilon = 0", "above 0"},
      {"optimizer.clip_global_norm = 0", "above 0"},
      {"optimizer.schedule = { kind = 'step', every = 0, factor = 1 }", "1 or more"},
      {"data.inputs.x = { columns = [] }", "one or more"},
      {"data.inputs.x = { columns = 'a', positive = [] }", "one or more"},
      {"data.inputs.x = { columns = 'a', clip = [2, 1] }", "above its high bound"},
  });
}

TEST(JobErrors, RequiredKeys) {
  expectRefused({
      {"[model]", "'model' has no 'file'"},
      {"[loss]", "'loss' has no 'kind'"},
      {"[data.inputs]\nx = { hash = true }", "'data.inputs.x' has no 'columns'"},
      {"[optimizer]\nschedule = { kind = 'step', every = 2 }", "has no 'factor'"},
  });
}

TEST(JobErrors, KeysThatContradictEachOther) {
  const auto input = [](std::string_view keys) {
    return fmt::format("[data.inputs]\nx = {{ columns = 'a', {} }}", keys);
  };
  expectRefused({
      {input("positive = 'y', transform = 'log1p'"), "both 'positive' and 'transform'"},
      {input("positive = 'y', missing = 2"), "gives 0 or 1"},
      {input("hash = true, positive = 'y'"), "both 'hash' and 'positive'"},
      {input("positive = 'y', clip = [0, 1]"), "both 'positive' and 'clip'"},
      {input("namespace = 'item'"), "is not hashed"},
      {"[data]\ncolumns = ['a', 'b', 'a']", "names 'a' twice"},
      {"[train]\nshuffle = false\nshuffle_window = 9", "does nothing"},
      {"[optimizer.tables]\nclip_global_norm = 1", "move it up into [optimizer]"},
      {"[optimizer.tables]\nschedule = {}", "move it up into [optimizer]"},
  });
}

TEST(JobErrors, Tables) {
  expectRefused({
      {"[tables.items]\nkind = 'hash'", "did you mean 'hashed'?"},
      {"[tables.items]\npadding_idx = 0", "did you mean 'padding_id'?"},
      {"[tables.items]\npadding_id = 'pad'", "must be an integer, but"},
      {"[tables.items.weight]", "[tables.\"items.weight\"]"},
      {"[tables.items]\ninit = { std = 1 }", "has no 'kind'"},
      {"[tables.items]\ninit = { kind = 'normal' }", "has no 'std'"},
      {"[tables.items]\ninit = { kind = 'normal', std = -1 }", "0 or more"},
      {"[tables.items]\ninit = { kind = 'zeros', std = 1 }", "unknown key 'tables.items.init.std'"},
      {"[tables.items]\ninit = { kind = 'uniform', low = 1, high = 0 }", "not below `low`"},
  });
}

TEST(JobErrors, TextThatIsNotToml) {
  expectRefused({
      {"[model]\nfile = model.onnx", "not valid TOML"},
      {"[train]\nbatch = 1\nbatch = 2", "not valid TOML"},
  });
  EXPECT_THAT(refusal(std::string("\xFF\xFE[\0t\0", 6)), HasSubstr("UTF-16"));
}

} // namespace
} // namespace shardc::test
