#include "ir/job/job_file.h"
#include "ir/job/toml_writer.h"

#include <llvm/ADT/StringExtras.h>

namespace shardc::ir {
namespace {

/// Takes places in a stored job's text back to the sections of the original file.
class OriginalPlaces {
public:
  OriginalPlaces(std::string_view text, std::string path) : path_(std::move(path)) {
    int number = 0;
    for (const llvm::StringRef line : llvm::split(text, '\n')) {
      ++number;
      if (int original = 0;
          line.starts_with("[") && !line.rsplit(job::kLineMark).second.getAsInteger(10, original))
        linesByHeader_[number] = original;
    }
  }

  std::string of(const std::string &place) const {
    const auto nextHeader = linesByHeader_.upper_bound(job::lineIn(path_, place));
    if (nextHeader == linesByHeader_.begin())
      return place;
    const int original = std::prev(nextHeader)->second;
    return original == 0 ? path_ : fmt::format("{}:{}", path_, original);
  }

  Error of(const Error &error) const {
    Error moved = Error(error.fault(), of(error.place()), error.cause()).fix(error.advice());
    for (const Error::Note &note : error.notes())
      moved = moved.note(of(note.place), note.text);
    return moved;
  }

private:
  std::string path_;
  std::map<int, int> linesByHeader_;
};

std::vector<std::string *> placesIn(Job &job) {
  std::vector<std::string *> places{&job.model.place, &job.data.place, &job.eval.place,
                                    &job.comm.place};
  const auto addAll = [&](auto &sections) {
    for (auto &section : sections)
      places.push_back(&section.place);
  };
  const auto addIfAny = [&](auto &section) {
    if (section)
      places.push_back(&section->place);
  };
  addAll(job.losses);
  addAll(job.tables);
  addAll(job.data.inputs);
  addAll(job.stages);
  addIfAny(job.train.earlyStop);
  addIfAny(job.comm.tls);
  addIfAny(job.retrieval);
  if (job.retrieval)
    addIfAny(job.retrieval->negatives);
  if (job.optimizer) {
    places.push_back(&job.optimizer->dense.place);
    addIfAny(job.optimizer->tables);
    addIfAny(job.optimizer->schedule);
    for (GroupSpec &group : job.optimizer->groups)
      places.push_back(&group.rule.place);
  }
  return places;
}

} // namespace

Job parseStoredJob(std::string_view text, std::string path, const Overrides &overrides) {
  const OriginalPlaces original(text, path);
  try {
    Job job = parseJob(text, std::move(path), overrides);
    for (std::string *place : placesIn(job))
      *place = original.of(*place);
    return job;
  } catch (const Error &error) {
    throw original.of(error);
  }
}

Job checkedJob(const Job &job) {
  return parseStoredJob(printStoredJob(job), job.path.empty() ? "the job" : job.path);
}

} // namespace shardc::ir
