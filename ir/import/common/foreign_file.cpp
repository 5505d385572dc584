#include "ir/import/common/foreign_file.h"

#include <llvm/ADT/StringRef.h>

namespace shardc::ir {

using namespace std::string_view_literals;

bool looksLikeSafetensors(std::string_view content) {
  return content.size() > 8 && content.substr(4).starts_with("\0\0\0\0{"sv);
}

// The writer sorts its keys, but a file that went through another tool may not.
bool looksLikePaddleJson(std::string_view content) {
  return llvm::StringRef(content).ltrim().starts_with("{") &&
         content.find(R"("base_code")") != std::string_view::npos;
}

bool looksLikePickle(std::string_view content) {
  return content.size() > 1 && content[0] == '\x80' && content[1] >= 2 && content[1] <= 5;
}

Error foreignFileError(std::string_view content, const std::string &file) {
  const std::string exportIt =
      "export the model with shardc.export_model, as docs/guide/onnx.md shows";
  if (content.empty())
    return badInput(file, "this file is empty").fix("copy or export the model again");
  if (content.starts_with("PK\x03\x04") || looksLikePickle(content))
    return badInput(file, "this is a zip or pickle file, such as torch.save and paddle.save write, "
                          "not a model "
                          "that shardc reads")
        .fix(exportIt + ", or save Paddle's static program");
  if (looksLikeSafetensors(content))
    return badInput(file, "this is a safetensors file, which holds weights but no graph")
        .fix(exportIt);
  if (content.starts_with("version https://git-lfs"))
    return badInput(file, "this is a Git LFS pointer, not the model itself")
        .fix("fetch the model with `git lfs pull`");
  if (content.starts_with("\x1f\x8b"))
    return badInput(file, "this file is compressed with gzip").fix("unpack it with gunzip");
  if (looksLikePaddleJson(content))
    return badInput(file,
                    "this is a Paddle 3 program in the PIR format, which shardc does not read")
        .fix("export it again with FLAGS_enable_pir_api=0 in the environment, or from Paddle 2.6");
  if (content.starts_with("{ // block"))
    return badInput(file, "this is a printout of a Paddle program, which leaves too much out")
        .fix("save the bytes of program.desc.serialize_to_string() instead");
  return badInput(file, "this is neither an ONNX model nor a Paddle or shardc program")
      .fix("check the path, or " + exportIt);
}

} // namespace shardc::ir
