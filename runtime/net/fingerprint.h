#pragma once

#include "runtime/net/channel.h"

namespace shardc::runtime {

/// The settings that all roles must agree on, each under the name that an error gives it. An empty
/// value agrees with any.
using Fingerprint = decltype(ChannelOptions::fingerprint);
/// The prefix of a value that means nothing to a user. An error mentions such a value only if no
/// other differs.
inline constexpr char kDigestMark = '#';

std::string encodeFingerprint(const Fingerprint &fingerprint);
/// Empty if the bytes are malformed.
std::optional<Fingerprint> decodeFingerprint(std::string_view bytes);

/// As in "the mode is sync for server 0 but async for trainer 1", or "" if the two agree.
std::string describeDifferences(const Fingerprint &ours, std::string_view us,
                                const Fingerprint &theirs, std::string_view them);

} // namespace shardc::runtime
