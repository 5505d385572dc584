#include "tools/launcher/current_error.h"

#include "ir/support/system_limits.h"
#include "runtime/roles/stop_request.h"

#include <new>

namespace shardc::tools {

bool isJobStopped() {
  try {
    throw;
  } catch (const runtime::JobStopped &) {
    return true;
  } catch (...) {
    return false;
  }
}

Error currentError() {
  try {
    throw;
  } catch (const Error &error) {
    return error;
  } catch (const std::bad_alloc &) {
    return outOfMemory();
  } catch (const std::exception &exception) {
    if (isRefusedThread(exception))
      return cannotStartThread(exception.what());
    return failure("", "{}", exception.what())
        .fix("check the machine's memory and its limits on threads and files; if they are ample, "
             "please report this as a bug");
  } catch (...) {
    return internalError("an unknown exception was thrown");
  }
}

} // namespace shardc::tools
