#include "tests/support/harness/two_towers.h"

namespace shardc::test {

std::string TwoTowers::write(const TempDir &dir) const {
  dir.write("model.ir", R"(shardc 1
parameter users : f32[6,2] init normal {std = 0.5}
parameter items : f32[8,2] init normal {std = 0.5}
program @model.forward(%user: i64[B], %item: i64[B], %price: f32[B,1], %logq: f32[B], %other: i64[B,3], %other_price: f32[B,3,1], %other_logq: f32[B,3]) {
  %users = read {parameter = users} : f32[6,2]
  %items = read {parameter = items} : f32[8,2]
  %u = lookup %users, %user : f32[B,2]
  %row = lookup %items, %item : f32[B,2]
  %v = add %row, %price : f32[B,2]
  %rows = lookup %items, %other : f32[B,3,2]
  %w = add %rows, %other_price : f32[B,3,2]
  %uv = mul %u, %v : f32[B,2]
  %score = reduce_sum %uv {axes = [1]} : f32[B]
  %right = sub %score, %logq : f32[B]
  %each = reshape %u {shape = [B,1,2]} : f32[B,1,2]
  %uw = mul %each, %w : f32[B,3,2]
  %scores = reduce_sum %uw {axes = [2]} : f32[B,3]
  %wrong = sub %scores, %other_logq : f32[B,3]
  %odds = exp %wrong : f32[B,3]
  %others = reduce_sum %odds {axes = [1]} : f32[B]
  %own = exp %right : f32[B]
  %all = add %own, %others : f32[B]
  %norm = log %all : f32[B]
  %loss = sub %norm, %right : f32[B]
  return %loss, %u, %v, %logq, %other, %other_price, %other_logq
})");
  std::string rows = "user,item,price\n", items = "price,item\n";
  for (int item = 0; item < 8; ++item) {
    items += fmt::format("{},{}\n", 10 * item, item);
    for (int row = 0; row <= item && item < 7; ++row)
      rows += fmt::format("{},{},{}\n", (item + row) % 6, item, 10 * item);
  }
  dir.write("train.csv", rows);
  dir.write("items.csv", items);
  return dir.write("job.toml", fmt::format(R"([model]
file = "model.ir"
[loss]
kind = "model"
output = "loss"
[optimizer]
rule = "sgd"
lr = 0.2
[data]
train = "train.csv"
{}
[data.inputs]
user.columns = "user"
item.columns = "item"
price = {{ columns = "price", transform = "standardize" }}
logq.log_probability_of = "item"
other.negatives_of = "item"
other_price.negatives_of = "price"
other_logq.log_probability_of = "other"
[retrieval]
items = "items.csv"
key = "item"
{}
[retrieval.negatives]
count = 3
{}
[train]
{}
)",
                                           data, retrieval, negatives, train));
}

} // namespace shardc::test
