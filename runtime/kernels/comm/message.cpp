#include "runtime/kernels/comm/message.h"

#include "runtime/simd/half.h"

#include <utility>

namespace shardc::runtime {

static simd::Half halfOf(ir::WireType wire) {
  return wire == ir::WireType::F16 ? simd::Half::F16 : simd::Half::Bf16;
}

Payload MessageWriter::release(ir::WireType wire) {
  if (wire != ir::WireType::F32 && floats_ > 0) {
    const size_t integerBytes = payload_.size() - floats_ * sizeof(float);
    Payload narrow = channel_->allocate(integerBytes + floats_ * sizeof(uint16_t));
    std::copy_n(payload_.data(), integerBytes, narrow.data());
    if (simd::narrow(halfOf(wire), reinterpret_cast<const float *>(payload_.data() + integerBytes),
                     reinterpret_cast<uint16_t *>(narrow.data() + integerBytes), floats_))
      payload_ = std::move(narrow);
  }
  return std::move(payload_);
}

void MessageReader::widen(Channel &channel, ir::WireType wire, int64_t floats) {
  if (wire == ir::WireType::F32 || floats == 0 ||
      payload_.size() - taken_ != floats * sizeof(uint16_t))
    return;
  Payload wide = channel.allocate(floats * sizeof(float));
  simd::widen(halfOf(wire), take<uint16_t>(floats).data(), reinterpret_cast<float *>(wide.data()),
              floats);
  narrow_ = std::exchange(payload_, std::move(wide));
  taken_ = 0;
}

} // namespace shardc::runtime
