#include "runtime/data/shuffle.h"

#include <Random123/philox.h>

namespace shardc::runtime {

std::array<uint64_t, 4> drawWords(const DrawKey &key, uint64_t index) {
  const r123::Philox4x64::ctr_type words = r123::Philox4x64()(
      {{index, key.part, key.epoch, key.reader}}, {{key.seed, static_cast<uint64_t>(key.what)}});
  return {words[0], words[1], words[2], words[3]};
}

} // namespace shardc::runtime
