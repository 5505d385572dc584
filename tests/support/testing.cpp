#include "tests/support/testing.h"

#include "ir/support/files.h"

#include <cstdlib>
#include <filesystem>

namespace shardc::test {

namespace fs = std::filesystem;

TempDir::TempDir() : path_(fs::temp_directory_path() / "shardc-test-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr)
    throw failure(path_, "cannot create a folder: {}", lastSystemError());
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempDir::path(std::string_view name) const { return fs::path(path_) / name; }

std::string TempDir::write(std::string_view name, std::string_view content) const {
  std::string file = path(name);
  fs::create_directories(fs::path(file).parent_path());
  writeFile(file, content, IfExists::Replace);
  return file;
}

std::string sourcePath(std::string_view relative) {
  // Set where the tests run away from the checkout.
  const char *root = std::getenv("SHARDC_SOURCE_DIR");
  return fs::absolute(root != nullptr ? root : SHARDC_SOURCE_DIR) / relative;
}

std::string externalPath(std::string_view relative) {
  const char *root = std::getenv("SHARDC_TEST_DATA");
  if (root == nullptr || !fs::exists(fs::path(root) / relative))
    return "";
  return fs::absolute(fs::path(root) / relative);
}

std::string readText(const std::string &path) { return std::string(readFile(path).view()); }

std::string errorOf(const std::function<void()> &action, Fault fault) {
  try {
    action();
  } catch (const Error &error) {
    EXPECT_EQ(error.fault(), fault) << error.what();
    EXPECT_FALSE(error.advice().empty()) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "no error was thrown";
  return "";
}

} // namespace shardc::test
