#include "tools/cli/init/names.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace shardc::tools {

using runtime::ColumnSurvey;

/// Whether the word is one of those that spaces separate in `list`.
static bool isAmong(llvm::StringRef word, llvm::StringRef list) {
  return llvm::is_contained(llvm::split(list, ' '), word);
}

static bool isNumberWord(llvm::StringRef word) { return llvm::all_of(word, llvm::isDigit); }

static constexpr llvm::StringRef kIdWords = "id ids idx";
static constexpr llvm::StringRef kClickWords = "click clicked clk ctr pctr";
static constexpr llvm::StringRef kBuyWords =
    "buy bought purchase purchased conversion convert converted cvr pcvr ctcvr pctcvr";

NameWords wordsOfName(std::string_view name) {
  llvm::StringRef rest = name;
  if (const auto [front, type] = rest.rsplit(':'); isAmong(type, "token float token_seq float_seq"))
    rest = front;
  NameWords words;
  char last = '_';
  const auto isInWord = [](char c) { return !llvm::isASCII(c) || llvm::isAlnum(c); };
  for (const char c : rest) {
    if (isInWord(c) && (!isInWord(last) || llvm::isDigit(c) != llvm::isDigit(last) ||
                        (llvm::isUpper(c) && llvm::isLower(last))))
      words.emplace_back();
    if (isInWord(c))
      words.back() += llvm::toLower(c);
    last = c;
  }
  return words;
}

static NameWords wordsBesides(std::string_view name, llvm::StringRef dropped) {
  NameWords words = wordsOfName(name);
  std::erase_if(words, [&](const std::string &word) { return isAmong(word, dropped); });
  return words;
}

NameHint hintOf(std::string_view name) {
  NameWords words = wordsBesides(name, "is has");
  if (words.size() > 1 && isNumberWord(words.back()))
    words.pop_back();
  if (words.empty())
    return NameHint::None;
  const std::string whole = llvm::join(words, "");
  const auto has = [&](llvm::StringRef list) {
    return llvm::any_of(words, [&](const std::string &word) { return isAmong(word, list); });
  };
  if (has("label labels"))
    return NameHint::Label;
  if (isAmong(whole, "target y ytrue rating stars outcome like liked churn churned watched") ||
      (!isAmong(whole, "ctr cvr") && (isAmong(whole, kClickWords) || isAmong(whole, kBuyWords))))
    return NameHint::Outcome;
  if (isAmong(whole, "class score income"))
    return NameHint::WeakOutcome;
  if (has("timestamp ts datetime date unnamed") || words.back() == "at" ||
      isAmong(whole, "time eventtime unixtime index id rowid"))
    return NameHint::Bookkeeping;
  if (isAmong(words.back(), kIdWords) ||
      isAmong(words.back(), "user userid uid item itemid iid movie movieid product sku ad shop "
                            "brand category cat genre city country zip device"))
    return NameHint::Id;
  if (has("age price count cnt num amount total days hours seconds duration length len clicks "
          "views visits"))
    return NameHint::Number;
  return NameHint::None;
}

/// The letters and digits, but for a plural or an "id" at the end.
static std::string stemOf(NameWords words) {
  if (words.size() > 1 && isAmong(words.back(), kIdWords))
    words.pop_back();
  std::string stem = llvm::join(words, "");
  if (stem.size() > 2 && stem.ends_with('s'))
    stem.pop_back();
  return stem;
}

SurveyedColumns columnsNamedLike(const std::string &input, const runtime::FileSurvey &survey) {
  if (const auto same = std::ranges::find(survey.columns, input, &ColumnSurvey::name);
      same != survey.columns.end())
    return {&*same};
  const std::string stem = stemOf(wordsOfName(input));
  SurveyedColumns alike, numbered;
  for (const ColumnSurvey &column : survey.columns) {
    NameWords words = wordsOfName(column.name);
    const std::string own = stemOf(words);
    if (!stem.empty() && (own == stem || own == stem + "id"))
      alike.push_back(&column);
    if (words.size() > 1 && isNumberWord(words.back()) &&
        stemOf({words.begin(), words.end() - 1}) == stem)
      numbered.push_back(&column);
  }
  std::ranges::sort(numbered, [](const ColumnSurvey *a, const ColumnSurvey *b) {
    const int order = llvm::StringRef(a->name).compare_numeric(b->name);
    return order < 0 || (order == 0 && a < b);
  });
  llvm::append_range(alike, numbered);
  return alike;
}

std::string taskOf(std::string_view name) {
  NameWords words = wordsBesides(name, "label labels target y is has p prob probs probability pred "
                                       "prediction logit logits score scores out output head");
  if (words.size() == 1 && isAmong(words.front(), kClickWords))
    return "click";
  if (words.size() == 1 && isAmong(words.front(), kBuyWords))
    return "buy";
  return llvm::join(words, "");
}

std::string subjectOf(std::string_view name) {
  NameWords words = wordsBesides(
      name, "pos positive neg negative hist history seq sequence list target candidate cand last "
            "prev previous past recent next clicked seen viewed liked other src dst");
  if (words.size() < wordsOfName(name).size())
    std::erase_if(words,
                  [](const auto &word) { return isNumberWord(word) || isAmong(word, kIdWords); });
  return stemOf(words);
}

std::optional<bool> meansYes(std::string_view text) {
  const NameWords words = wordsOfName(text);
  const std::string whole = llvm::join(words, "");
  if (text.starts_with('>') || text.starts_with('<'))
    return text.starts_with('>');
  if (isAmong(whole, "yes y true t pos positive like liked") || isAmong(whole, kClickWords) ||
      isAmong(whole, kBuyWords))
    return true;
  if (isAmong(whole, "n false f neg negative") ||
      (!words.empty() && isAmong(words.front(), "no not non")))
    return false;
  return std::nullopt;
}

bool namesTrait(std::string_view name) {
  static constexpr auto kTraits = std::to_array<std::string_view>(
      {"adult", "age", "device", "female", "gender", "holiday", "male", "married", "member",
       "mobile", "new", "night", "premium", "sex", "student", "vip", "weekday", "weekend"});
  return llvm::any_of(wordsOfName(name),
                      [](const std::string &word) { return llvm::is_contained(kTraits, word); });
}

} // namespace shardc::tools
