#pragma once

#include "runtime/net/channel.h"

namespace shardc::runtime {

/// What all roles must agree on, by the words that name it in the error if they do not. An empty
/// value agrees with any.
using Fingerprint = decltype(ChannelOptions::fingerprint);
/// Starts a value that means nothing to a user. It is mentioned only if no other value differs.
inline constexpr char kDigestMark = '#';

std::string encodeFingerprint(const Fingerprint &fingerprint);
/// Empty if the bytes are malformed.
std::optional<Fingerprint> decodeFingerprint(std::string_view bytes);

/// As in "the mode is sync for server 0 but async for trainer 1", or "" if the two agree.
std::string describeDifferences(const Fingerprint &ours, std::string_view us,
                                const Fingerprint &theirs, std::string_view them);

} // namespace shardc::runtime
