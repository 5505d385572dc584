#include "ir/import/common/foreign_file.h"

#include <llvm/ADT/StringRef.h>

namespace shardc::ir {

using namespace std::string_view_literals;

bool looksLikeSafetensors(std::string_view content) {
  return content.size() > 8 && content.substr(4).starts_with("\0\0\0\0{"sv);
}

bool looksLikeJson(std::string_view content) {
  llvm::StringRef rest = llvm::StringRef(content).ltrim();
  return rest.consume_front("{") && rest.ltrim().starts_with("\"");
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
  if (looksLikeJson(content))
    return badInput(file, "this is JSON, but not a Paddle 3 program, which has a \"base_code\"")
        .fix("name the .json that paddle.save(program, ...) or paddle.jit.save wrote");
  if (content.starts_with("{ // block"))
    return badInput(file, "this is a printout of a Paddle program, which leaves too much out")
        .fix("save the bytes of program.desc.serialize_to_string() instead");
  return badInput(file, "this is neither an ONNX model nor a Paddle or shardc program")
      .fix("check the path, or " + exportIt);
}

} // namespace shardc::ir
