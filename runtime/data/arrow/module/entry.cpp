#include "runtime/data/arrow/module/parquet_writer.h"
#include "runtime/data/arrow/module/readers.h"

namespace shardc::runtime::columnar {
namespace {

class ArrowModule final : public Module {
public:
  std::unique_ptr<Reader> open(Source source) const override {
    std::unique_ptr<ChunkReader> reader = source.container == Container::Parquet
                                              ? makeParquetReader(std::move(source))
                                              : makeIpcReader(std::move(source));
    reader->open();
    return reader;
  }

  std::unique_ptr<Writer> writeParquet(std::vector<OutputColumn> columns,
                                       std::function<void(std::string_view)> write) const override {
    return makeParquetWriter(std::move(columns), std::move(write));
  }
};

} // namespace

extern "C" [[gnu::visibility("default")]] const Module *shardcArrowModule2() {
  static const ArrowModule module;
  return &module;
}

} // namespace shardc::runtime::columnar
