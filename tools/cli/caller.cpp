#include "tools/cli/caller.h"

#include "ir/support/json.h"
#include "tools/launcher/last_resort.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

namespace shardc::tools {

static bool worksForCaller = false;

bool hasCaller() { return worksForCaller; }

void workForCaller(pid_t caller) {
  worksForCaller = true;
  reportLastResortsTo([](const Error &error) { report(error); });
  // The caller may have died before this request.
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() != caller)
    throw badInput("--caller", "process {} is not the parent of this one", caller)
        .fix("give the id of the process that starts shardc");
}

static std::string toJson(const Error &error) {
  return jsonObject([&](llvm::json::OStream &json) {
    json.attribute("event", "error");
    json.attribute("place", jsonText(error.place()));
    json.attribute("cause", jsonText(error.cause()));
    json.attribute("fix", jsonText(error.advice()));
    json.attributeArray("notes", [&] {
      for (const Error::Note &note : error.notes())
        json.value(
            llvm::json::Object{{"place", jsonText(note.place)}, {"text", jsonText(note.text)}});
    });
  });
}

void report(const Error &error) {
  std::fputs((hasCaller() ? toJson(error) : std::string(error.what()) + "\n").c_str(), stderr);
}

void report(const Diagnostic &diagnostic) {
  std::fputs((hasCaller() ? runtime::toJson(diagnostic) : diagnostic.line() + "\n").c_str(),
             stderr);
}

} // namespace shardc::tools
