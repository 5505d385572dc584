#include "runtime/net/payload.h"

#include "runtime/net/buffer_source.h"

#include <utility>

namespace shardc::runtime {

Payload &Payload::operator=(Payload &&other) noexcept {
  Payload taken(std::move(other));
  std::swap(source_, taken.source_);
  std::swap(data_, taken.data_);
  std::swap(size_, taken.size_);
  return *this;
}

void Payload::release() {
  if (--BufferSource::holdersOf(data_) == 0)
    source_->recycle(data_, size_);
}

Payload Payload::share() const {
  if (!source_)
    return {};
  ++BufferSource::holdersOf(data_);
  return source_->handleOn(data_, size_);
}

Payload BufferSource::handleOn(std::byte *buffer, size_t bytes) {
  Payload payload;
  payload.source_ = shared_from_this();
  payload.data_ = buffer;
  payload.size_ = bytes;
  return payload;
}

} // namespace shardc::runtime
