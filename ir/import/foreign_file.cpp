#include "ir/import/foreign_file.h"

namespace shardc::ir {

using namespace std::string_view_literals;

bool looksLikeSafetensors(std::string_view content) {
  return content.size() > 8 && content.substr(4).starts_with("\0\0\0\0{"sv);
}

// The first block's length comes first, and then its index, 0, and its parent, -1.
static bool looksLikePaddle(std::string_view content) {
  return (content.starts_with('\n') &&
          content.substr(0, 12).find("\x08\x00\x10\xff\xff"sv) != std::string_view::npos) ||
         content.starts_with("blocks {") || content.starts_with(R"({"base_code")");
}

static bool looksLikePickle(std::string_view content) {
  return content.size() > 1 && content[0] == '\x80' && content[1] >= 2 && content[1] <= 5;
}

Error foreignFileError(std::string_view content, const std::string &file) {
  const std::string exportIt = "export the model with torch.onnx.export, as docs/onnx.md shows";
  if (content.empty())
    return badInput(file, "this file is empty").fix("copy or export the model again");
  if (content.starts_with("PK\x03\x04") || looksLikePickle(content))
    return badInput(file, "this is a zip or pickle file, such as torch.save writes, not a model "
                          "that shardc reads")
        .fix(exportIt);
  if (looksLikeSafetensors(content))
    return badInput(file, "this is a safetensors file, which holds weights but no graph")
        .fix(exportIt);
  if (content.starts_with("version https://git-lfs"))
    return badInput(file, "this is a Git LFS pointer, not the model itself")
        .fix("fetch the model with `git lfs pull`");
  if (content.starts_with("\x1f\x8b"))
    return badInput(file, "this file is compressed with gzip").fix("unpack it with gunzip");
  if (looksLikePaddle(content))
    return badInput(file, "this is a Paddle program, which this version does not read")
        .fix("convert it to ONNX with paddle2onnx");
  return badInput(file, "this is neither an ONNX model nor a shardc program")
      .fix("check the path, or " + exportIt);
}

} // namespace shardc::ir
