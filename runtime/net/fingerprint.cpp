#include "runtime/net/fingerprint.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Endian.h>

#include <set>

namespace shardc::runtime {

using FieldLength = llvm::support::ulittle32_t;

static void appendField(std::string &bytes, std::string_view field) {
  const FieldLength length(static_cast<uint32_t>(field.size()));
  bytes.append(reinterpret_cast<const char *>(&length), sizeof length).append(field);
}

static std::optional<std::string> takeField(std::string_view &bytes) {
  if (bytes.size() < sizeof(FieldLength))
    return std::nullopt;
  const size_t length = llvm::support::endian::read32le(bytes.data());
  bytes.remove_prefix(sizeof(FieldLength));
  if (length > bytes.size())
    return std::nullopt;
  std::string field(bytes.substr(0, length));
  bytes.remove_prefix(length);
  return field;
}

std::string encodeFingerprint(const Fingerprint &fingerprint) {
  std::string bytes;
  for (const auto &[name, value] : fingerprint) {
    appendField(bytes, name);
    appendField(bytes, value);
  }
  return bytes;
}

std::optional<Fingerprint> decodeFingerprint(std::string_view bytes) {
  Fingerprint fingerprint;
  while (!bytes.empty()) {
    std::optional<std::string> name = takeField(bytes);
    std::optional<std::string> value = name ? takeField(bytes) : std::nullopt;
    if (!value)
      return std::nullopt;
    fingerprint.emplace(std::move(*name), std::move(*value));
  }
  return fingerprint;
}

std::string describeDifferences(const Fingerprint &ours, std::string_view us,
                                const Fingerprint &theirs, std::string_view them) {
  constexpr size_t kMostShown = 5;
  std::set<std::string> names;
  for (const Fingerprint *side : {&ours, &theirs})
    for (const auto &[name, value] : *side)
      names.insert(name);
  const auto valueIn = [](const Fingerprint &side, const std::string &name) -> std::string {
    const auto found = side.find(name);
    return found == side.end() ? "not given" : found->second;
  };

  std::vector<std::string> plain, digests;
  for (const std::string &name : names) {
    const std::string our = valueIn(ours, name), their = valueIn(theirs, name);
    if (our == their || our.empty() || their.empty())
      continue;
    if (our.starts_with(kDigestMark) || their.starts_with(kDigestMark))
      digests.push_back(fmt::format("{} and {} differ in {}", us, them, name));
    else
      plain.push_back(fmt::format("{} is {} for {} but {} for {}", name, our, us, their, them));
  }
  std::vector<std::string> &shown = plain.empty() ? digests : plain;
  if (const size_t all = shown.size(); all > kMostShown) {
    shown.resize(kMostShown);
    shown.push_back(fmt::format("and {} more", all - kMostShown));
  }
  return llvm::join(shown, "; ");
}

} // namespace shardc::runtime
