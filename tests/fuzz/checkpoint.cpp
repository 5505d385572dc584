#include "runtime/checkpoint/manifest.h"
#include "tests/fuzz/fuzzing.h"

#include <llvm/Support/Endian.h>

// Checksums would turn every mutation away at the door, so they are all made right first.
namespace shardc::fuzz {
namespace {

using namespace runtime;

std::string withRightSeal(std::string_view manifest) {
  constexpr std::string_view kSeal = ",\n  \"checksum\": \"";
  const std::string_view body = manifest.substr(0, manifest.rfind(kSeal));
  return fmt::format("{}{}{:016x}\"\n}}\n", body, kSeal, ir::checksumOf(body));
}

/// The header is in docs/reference/formats.md. A checkpoint's plan has no blocks after its message.
std::string withRightHeader(std::string plan) {
  constexpr size_t kHeader = 48;
  if (plan.size() < kHeader)
    return plan;
  using llvm::support::endian::write64le;
  write64le(&plan[16], plan.size());
  write64le(&plan[24], plan.size() - kHeader);
  write64le(&plan[32], ir::checksumOf(plan.substr(kHeader)));
  write64le(&plan[40], ir::checksumOf(plan.substr(0, 40)));
  return plan;
}

void store(checkpoint::SavedFile &file, const std::string &name, std::string_view content) {
  file.name = name;
  file.digest = {.size = std::ssize(content), .checksum = ir::checksumOf(content)};
  writeScratch(name, content);
}

void loadAll(const Checkpoint &saved, const ir::Parameter &parameter) {
  if (parameter.isHashed) {
    Shard shard(parameter, /*owner=*/0, /*owners=*/1, /*seed=*/1);
    saved.load(shard);
    return;
  }
  const ir::Slice all{.count = parameter.elements() / checkpoint::unitOf(parameter)};
  Shard shard(parameter, all, allocateHost(ir::storedBytes(parameter, all.count)));
  saved.load(shard);
}

} // namespace

/// The manifest, the plan, and then the shards' files.
void fuzzOne(std::string_view input) {
  const std::vector<std::string_view> parts = partsOf(input);
  checkpoint::Manifest manifest =
      checkpoint::parseManifest(withRightSeal(parts[0]), "manifest.json");
  if (parts.size() != manifest.shards.size() + 2)
    return;
  store(manifest.plan, "model.plan", withRightHeader(std::string(parts[1])));
  for (size_t i = 0; i < manifest.shards.size(); ++i)
    store(manifest.shards[i], fmt::format("{}.safetensors", i), parts[i + 2]);
  writeScratch("manifest.json", checkpoint::printManifest(manifest));

  const Checkpoint saved = Checkpoint::open(scratchPath(""));
  saved.verify();
  saved.checkFits(saved.plan());
  for (const ir::Parameter &parameter : saved.plan().parameters)
    loadAll(saved, parameter);
}

} // namespace shardc::fuzz
