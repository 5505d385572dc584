#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <string_view>

namespace shardc::ir {

/// The name of every op, in order. Each has one `OpDef` in ir/ops.
// clang-format off
inline constexpr auto kOpNames = std::to_array<std::string_view>({
    "abs", "accumulate", "adagrad", "adam", "adamw", "add", "add_deltas", "add_servers_sum",
    "add_trainers_sum", "align_segments", "all_gather", "all_reduce", "all_reduce_start",
    "all_reduce_wait", "all_to_all", "assign", "await_changes", "batch_size", "bce", "bce_grad",
    "bce_with_logits", "broadcast", "choose", "clip", "clip_scale", "concat", "constant", "cos",
    "count_shares", "cross", "distinct_ids", "div", "download", "dropout", "equal", "erf",
    "example_count", "example_keys", "exchange_ids", "exp", "fetch_rows", "floor", "flush_pushes",
    "fmod", "ftrl", "fuse_producers", "fuse_product", "fuse_tiles", "gather_rows", "gelu",
    "gelu_grad", "gradient", "initialize", "iota", "keep", "keep_base", "layer_norm",
    "layer_norm_grad", "less", "limit_batch", "log", "log_softmax", "log_softmax_grad", "lookup",
    "lookup_grad", "matmul", "max", "merge_push", "min", "mix_state", "momentum", "mul", "neg",
    "observe", "open_collective", "outer_sum", "own_share", "pick", "pick_grad", "plateau_schedule",
    "pool_segments", "pool_segments_grad", "pow", "pull_start", "pull_wait", "push", "push_queued",
    "random", "read", "read_rows", "receive", "reduce_sum", "relu", "relu_grad", "reshape",
    "return_rows", "row_keys", "row_max", "row_sparse", "rowwise_adagrad", "scale_gradient", "send",
    "serve_changes", "serve_next_pull", "serve_pull", "serve_rows", "sgd", "sigmoid",
    "sigmoid_grad", "sin", "skip_unless", "slice", "slice_grad", "softmax", "softmax_cross_entropy",
    "softmax_cross_entropy_grad", "softmax_grad", "sparse_adam", "sqrt", "step_count",
    "step_schedule", "stop_gradient", "sub", "sum_ranks", "sum_rows", "sum_servers", "sum_squares",
    "table_gradient", "take_deltas", "take_push", "tally", "tanh", "tanh_grad", "to_float",
    "to_int", "track", "transpose", "upload", "upload_keys", "wait_peers", "when_training", "wrap",
});
// clang-format on
static_assert(std::ranges::is_sorted(kOpNames));

/// The name of an op that exists. It is made from a string literal as the code compiles, so a
/// misspelt name does not compile. For a name that comes from a file, use `findOp`.
class OpName {
public:
  consteval OpName(const char *text)
      : index_(std::ranges::lower_bound(kOpNames, text) - kOpNames.begin()) {
    if (index_ == kOpNames.size() || kOpNames[index_] != text)
      thereIsNoOpOfThisName();
  }

  /// The op's position in `kOpNames` and in `allOps()`.
  constexpr size_t index() const { return index_; }
  constexpr std::string_view text() const { return kOpNames[index_]; }
  constexpr operator std::string_view() const { return text(); }

  friend constexpr auto operator<=>(OpName, OpName) = default;

private:
  /// Not constexpr, so the compiler rejects a call and prints this name.
  static void thereIsNoOpOfThisName() {}

  size_t index_;
};

} // namespace shardc::ir
