#include "runtime/data/arrow/module/readers.h"

#include <arrow/array.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>

namespace shardc::runtime::columnar {
namespace {

/// Both forms of Arrow IPC. A record batch is read whole, and handed out in chunks.
class IpcReader final : public ChunkReader {
public:
  IpcReader(Source source, bool isStream) : ChunkReader(std::move(source)), isStream_(isStream) {}

  int groups() const override { return isStream_ ? 1 : batches_->num_record_batches(); }
  std::optional<int64_t> rowsIn(int) const override { return std::nullopt; }

private:
  std::shared_ptr<arrow::Schema> openSelected() {
    arrow::ipc::IpcReadOptions options;
    options.memory_pool = pool();
    options.use_threads = false;
    options.included_fields = selected();
    if (!isStream_) {
      batches_ = checked(arrow::ipc::RecordBatchFileReader::Open(file(), options));
      return batches_->schema();
    }
    check(file()->Seek(0));
    stream_ = checked(arrow::ipc::RecordBatchStreamReader::Open(file(), options));
    return stream_->schema();
  }

  std::shared_ptr<arrow::Schema> readSchema() override {
    // Arrow would take a stream that stops between two batches for a whole one.
    constexpr std::string_view kEnd("\xFF\xFF\xFF\xFF\0\0\0\0", 8);
    const int64_t last = std::max<int64_t>(checked(file()->GetSize()) - std::ssize(kEnd), 0);
    if (isStream_ && std::string_view(*checked(file()->ReadAt(last, kEnd.size()))) != kEnd)
      throw Problem("it lacks the mark of a stream's end");
    return openSelected();
  }
  void prepareSelected() override { openSelected(); }

  void startGroup(int group) override {
    if (isStream_) {
      decoded_ = 0;
      openSelected();
    } else {
      take(checked(batches_->ReadRecordBatch(group)));
    }
  }

  void stopGroup() override { batch_.reset(); }

  void take(std::shared_ptr<arrow::RecordBatch> batch) {
    batch_ = std::move(batch);
    done_ = 0;
    if (!batch_)
      return;
    checkDecodedBytes(batch_->num_rows());
    for (size_t column = 0; column < selected().size(); ++column)
      inColumn(column, [&] {
        const arrow::Array &array = *batch_->column(static_cast<int>(column));
        // Arrow trusts the offsets in a file until it is asked to check them.
        check(array.length() == batch_->num_rows()
                  ? array.ValidateFull()
                  : arrow::Status::Invalid("its length is not that of its record batch"));
        checkDecodedBytes(decoded_ +=
                          std::max(bytesWithoutDictionary(*array.data()), array.length()));
      });
  }

  /// All batches share a dictionary.
  static int64_t bytesWithoutDictionary(const arrow::ArrayData &data) {
    int64_t bytes = 0;
    for (const std::shared_ptr<arrow::Buffer> &buffer : data.buffers)
      bytes += buffer ? buffer->size() : 0;
    for (const std::shared_ptr<arrow::ArrayData> &child : data.child_data)
      bytes += bytesWithoutDictionary(*child);
    return bytes;
  }

  int64_t decodeChunk(arrow::ArrayVector &arrays) override {
    constexpr int64_t kChunkRows = 4096;
    std::ranges::fill(arrays, nullptr);
    while (!batch_ || done_ == batch_->num_rows()) {
      batch_.reset();
      if (isStream_)
        take(checked(stream_->Next()));
      if (!batch_)
        return 0;
    }
    const std::shared_ptr<arrow::RecordBatch> chunk = batch_->Slice(done_, kChunkRows);
    done_ += chunk->num_rows();
    arrays = chunk->columns();
    return chunk->num_rows();
  }

  bool isStream_;
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> batches_;
  std::shared_ptr<arrow::ipc::RecordBatchStreamReader> stream_;
  std::shared_ptr<arrow::RecordBatch> batch_;
  /// The batch's rows that were handed out, and the bytes of all batches so far.
  int64_t done_ = 0, decoded_ = 0;
};

} // namespace

std::unique_ptr<ChunkReader> makeIpcReader(Source source) {
  const bool isStream = source.container == Container::ArrowStream;
  return std::make_unique<IpcReader>(std::move(source), isStream);
}

} // namespace shardc::runtime::columnar
