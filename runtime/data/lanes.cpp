#include "runtime/data/lanes.h"

#include <llvm/Support/MathExtras.h>

#include <numeric>

namespace shardc::runtime {

// A checkpoint in mid-epoch depends on all of these.

/// Blocks are small enough to spread a rare label over the epoch, and few enough to seek.
static constexpr int64_t kLeastBlockRows = 256, kMostBlocks = 4096;
/// The rows of one section of every lane, which bound what waits in a RowSpool.
static constexpr int64_t kRowsInSections = 1 << 21;
/// Neighbouring lanes lie in different quarters of the data, so that each trainer's rows come from
/// all over it, yet in few runs.
static constexpr int kBands = 4;

Lanes::Lanes(int64_t rows, const Sampling &sampling)
    : rows_(rows), batch_(sampling.batch),
      key_{.seed = sampling.seed,
           .epoch = static_cast<uint64_t>(sampling.epoch),
           .reader = static_cast<uint64_t>(sampling.firstFile)},
      lanes_(std::min(sampling.lanes, sampling.batch)) {
  blockRows_ = std::max(kLeastBlockRows, llvm::divideCeilSigned(rows, kMostBlocks));
  sectionBlocks_ = std::max<int64_t>(kRowsInSections / size() / blockRows_, 1);
  start_ = static_cast<int64_t>(scaledBelow(drawWords(keyOf(Draw::Start, 0, 0), 0).front(), rows));
  int64_t first = 0;
  for (int band = 0; band < kBands; ++band)
    for (int lane = band; lane < size(); lane += kBands) {
      const int64_t places = placesOf(lane, batch_);
      lanes_[lane] = {.first = first,
                      .rows = rows / batch_ * places + placesOf(lane, rows % batch_),
                      .windowRows = std::max<int64_t>(sampling.shuffleWindow * places / batch_, 1)};
      first += lanes_[lane].rows;
      inOrder_.push_back(lane);
    }
}

int64_t Lanes::placesOf(int lane, int64_t batch) const {
  return startOfAlignedPart(batch, lane + 1, size()) - startOfAlignedPart(batch, lane, size());
}

DrawKey Lanes::keyOf(Draw what, int lane, int64_t part) const {
  DrawKey key = key_;
  key.what = what;
  key.part = part;
  key.reader += static_cast<uint64_t>(lane) << 32;
  return key;
}

Lanes::Run Lanes::runAt(int64_t position) const {
  const int64_t step = position / batch_, place = position % batch_;
  const int64_t batch = std::min(batch_, rows_ - step * batch_);
  const auto lane = static_cast<int>(place * size() / batch);
  return {.lane = lane,
          .index = step * placesOf(lane, batch_) + place - startOfAlignedPart(batch, lane, size()),
          .count = startOfAlignedPart(batch, lane + 1, size()) - place};
}

RowRange Lanes::blockAt(int lane, int64_t index) {
  Lane &own = lanes_[lane];
  const int64_t section = index / sectionRows(), firstBlock = section * sectionBlocks_;
  if (std::exchange(own.section, section) != section) {
    own.blocks.resize(std::min(sectionBlocks_, own.rows / blockRows_ - firstBlock));
    std::iota(own.blocks.begin(), own.blocks.end(), 0);
    shuffle(std::span(own.blocks), keyOf(Draw::Blocks, lane, section));
  }
  // A lane's short last block stays last.
  const int64_t turn = index / blockRows_ - firstBlock, inBlock = index % blockRows_;
  const int64_t block = firstBlock + (turn < std::ssize(own.blocks) ? own.blocks[turn] : turn);
  const int64_t first = rowAt(lane, block * blockRows_ + inBlock);
  return {.first = first,
          .count = std::min({blockRows_ - inBlock, own.rows - index, rows_ - first})};
}

std::array<RowRange, 2> Lanes::sectionOf(int lane, int64_t section) const {
  const int64_t offset = section * sectionRows(), first = rowAt(lane, offset);
  const int64_t count = std::clamp<int64_t>(lanes_[lane].rows - offset, 0, sectionRows());
  const int64_t beforeEnd = std::min(count, rows_ - first);
  return {{{.first = first, .count = beforeEnd}, {.first = 0, .count = count - beforeEnd}}};
}

Lanes::Owner Lanes::ownerOf(int64_t row) const {
  const int64_t turned = (row - start_ + rows_) % rows_;
  const int lane = *std::prev(
      std::ranges::upper_bound(inOrder_, turned, {}, [&](int each) { return lanes_[each].first; }));
  const int64_t offset = turned - lanes_[lane].first;
  const int64_t left = std::min(blockRows_ - offset % blockRows_, lanes_[lane].rows - offset);
  return {.lane = lane, .endOfBlock = std::min(row + left, rows_)};
}

} // namespace shardc::runtime
