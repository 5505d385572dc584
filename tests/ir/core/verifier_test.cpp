#include "ir/forms/text_form.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

struct Rejection {
  const char *text, *says;
};

/// Each case fills the `$` of a module that is sound without it.
void expectRejected(const std::string &frame, const std::string &place,
                    const std::vector<Rejection> &cases) {
  const auto parse = [&](const char *text) {
    ir::parseText(std::string(frame).replace(frame.find('$'), 1, text), "m.ir");
  };
  parse("");
  for (const Rejection &bad : cases)
    EXPECT_THAT(errorOf([&] { parse(bad.text); }),
                AllOf(testing::StartsWith(place + ": "), HasSubstr(bad.says)))
        << bad.text;
}

const std::string kDeclarations = R"(shardc 1
cluster sync trainers 2 servers 2
symbol B <= 4
symbol U <= 2*B
symbol V <= 2*B
parameter w : f32[2,3]
parameter b : f32[3] frozen
parameter t : f32[5,3] table
parameter t2 : f32[5,1] table
parameter big : f32[6,3] table
context get.w receive dense [w] sections [0: 6]
context get.t receive sparse [t] sections [0: 3, 1: 2]
context get.big receive sparse [big] sections [0: 3, 1: 3]
context put.w send dense [w] sections [0: 6]
context put.t send sparse [t] sections [0: 3, 1: 2]
context put.t2 send sparse [t2] sections [0: 3, 1: 2]
)";

void expectOpsRejected(const std::vector<Rejection> &cases) {
  expectRejected(kDeclarations + R"(program @model.step(%x: f32[B,2], %y: f32[B,3], %i: i64[B]) {
  %s = batch_size : f32[]
  %n = step_count : i64[]
  %w = read {parameter = w} : f32[2,3]
  %u, %at = distinct_ids %i {parameter = t, count = U, rules = [strict]} : i64[U], i64[B]
  %e = read_rows %u {parameter = t} : f32[U,3]
  %r = row_sparse %u, %e {parameter = t} : rows<5>f32[U,3]
  %e2 = read_rows %i {parameter = t2} : f32[B,1]
  %r2 = row_sparse %i, %e2 {parameter = t2} : rows<5>f32[B,1]
  %cube = reshape %y {shape = [B,1,3]} : f32[B,1,3]
  $
})",
                 "m.ir:27:3", cases);
}

const std::string kOnGpu = R"(shardc 2
device cuda
symbol B <= 4
parameter w : f32[2,3]
program @trainer.eval(%x: f32[B,2], %i: i64[B]) {
  %up = upload %x : f32[B,2] on cuda
  %w = read {parameter = w} : f32[2,3] on cuda
  $
})";

TEST(Verifier, RejectsAReadFromTheWrongMemory) {
  expectRejected(
      kOnGpu, "m.ir:8:3",
      {{"%z = neg %x : f32[B,2] on cuda", "'x' from the GPU's memory, but it is in the host's"},
       {"%z = neg %up : f32[B,2]", "'up' from the host's memory, but it is in the GPU's"},
       {"%z = bce %up, %up : f32[B,2] on cuda", "'up' from the host's memory"},
       {"%z = download %x : f32[B,2]", "'x' from the GPU's memory"}});
}

TEST(Verifier, RejectsAnOpOnADeviceThatCannotRunIt) {
  expectRejected(kOnGpu, "m.ir:8:3",
                 {{"%z = step_count : i64[] on cuda", "runs only on the host"},
                  {"%z = upload %x : f32[B,2]", "runs only on a GPU"}});
  expectOpsRejected({{"%z = neg %x : f32[B,2] on cuda", "which only a trainer has"}});
}

TEST(Verifier, RejectsABufferInTwoMemories) {
  EXPECT_THAT(errorOf([] {
                ir::parseText(R"(shardc 2
device cuda
program @trainer.eval(%x: f32[B] #0) {
  buffers [16]
  %up = upload %x : f32[B] on cuda
  %y = neg %up : f32[B] #0 on cuda
})",
                              "m.ir");
              }),
              HasSubstr("puts 'x' and 'y' in buffer 0, but they are on different devices"));
}

TEST(Verifier, RejectsAProducerThatItsConsumerCannotCompute) {
  expectRejected(
      kOnGpu, "m.ir:8:3",
      {{"fuse_producers {ops = 1} on cuda\n%z = neg %up : f32[B,2] on cuda", "cannot hold neg 'z'"},
       {"fuse_producers {ops = 2} on cuda\n%m = matmul %up, %w : f32[B,3] on cuda\n"
        "%z = relu %m : f32[B,3] on cuda",
        "cannot hold matmul 'm'"},
       {"fuse_producers {ops = 2} on cuda\n%e = lookup %w, %i : f32[B,3] on cuda\n"
        "%z = reduce_sum %e {axes = [1]} : f32[B] on cuda",
        "cannot hold lookup 'e'"},
       {"fuse_tiles {ops = 1, examples = 2}\n%z = neg %up : f32[B,2] on cuda",
        "cannot hold neg 'z'"}});
}

TEST(Verifier, RejectsFusionsThatWouldChangeAResult) {
  expectOpsRejected({
      {"fuse_tiles {ops = 0, examples = 2}", "needs `ops` to be from 1 to"},
      {"fuse_tiles {ops = 1, examples = 0}", "needs `examples` to be from 1 to"},
      {"fuse_tiles {ops = 9, examples = 2}", "fuses 9 ops, but only 0 follow"},
      {"fuse_tiles {ops = 1, examples = 2}\n%z = reduce_sum %x {axes = [0]} : f32[2]",
       "cannot hold reduce_sum 'z'"},
      {"fuse_tiles {ops = 1, examples = 2}\n%z = example_keys : i64[B]",
       "cannot hold example_keys 'z'"},
      {"fuse_tiles {ops = 1, examples = 2}\n%z = lookup %x, %i : f32[B,2]",
       "cannot hold lookup 'z'"},
      {"fuse_product {ops = 1}\n%z = neg %x : f32[B,2]", "cannot hold neg 'z'"},
      {"fuse_product {ops = 2}\n%m = matmul %x, %w : f32[B,3]\n%z = add %m, %y : f32[B,3]",
       "cannot hold add 'z'"},
      {"fuse_product {ops = 2}\n%m = matmul %x, %w : f32[B,3]\n%z = relu %m : f32[B,3]\n"
       "%again = neg %m : f32[B,3]",
       "cannot hold relu 'z'"},
  });
}

TEST(Verifier, RejectsClusters) {
  expectRejected("shardc 1\n$", "m.ir",
                 {
                     {"cluster local trainers 2", "local cannot run on 2 trainers and 0 servers"},
                     {"cluster local servers 1", "local cannot run on 1 trainer and 1 server"},
                     {"cluster sync", "sync cannot run on 1 trainer and 0 servers"},
                     {"cluster sync servers 1025", "1025 servers"},
                 });
}

TEST(Verifier, RejectsPlacements) {
  expectRejected(
      "shardc 2\nparameter w : f32[2]\n$", "m.ir",
      {
          {"cluster allreduce\ngroup g [w] placement servers", "mode allreduce does not support"},
          {"cluster async servers 1\ngroup g [w] placement replicated", "async does not support"},
          {"cluster staged\ngroup g [w] placement replicated", "mode staged does not support"},
          {"cluster sync servers 1\ngroup g [w] placement replicated sections [0: 2]",
           "is replicated, but has sections"},
          {"cluster sync servers 1\ngroup g [w] placement replicated\n"
           "context c receive dense [w] sections [0: 2]",
           "carries 'w', which is replicated"},
      });
}

TEST(Verifier, RejectsDeclarations) {
  const std::vector<Rejection> cases{
      {"symbol B <= 2", "the symbol 'B' is declared twice"},
      {"symbol \"\" <= 2", "the symbol '' cannot have"},
      {"symbol S <= 0", "cannot have the bound 0"},
      {"symbol S <= S", "cannot have the bound S"},
      {"parameter w : f32[]", "the parameter 'w' is declared twice"},
      {"parameter p : f32[] hashed", "cannot have the shape []"},
      {"parameter p : f32[1] hashed = ids [5, 5] [0, 0]", "the id 5 after 5"},
      {"parameter p : f32[1] hashed\nparameter p.ids : f32[]", "another parameter's name"},
      {"parameter p : f32[] init xavier {}", "its kind is 'xavier'"},
      {"parameter p : f32[] init constant {std = 1}", "constant has no setting `std`"},
      {"parameter p : f32[] init constant {value = nan}", "no finite f32"},
      {"parameter p : f32[] init normal {mean = 1}", "normal needs `std`"},
      {"parameter p : f32[] init normal {std = -1}", "below 0"},
      {"parameter p : f32[] init uniform {low = 1, high = 0}", "`low` is above `high`"},
      {"parameter p : f32[] update matmul {}", "'matmul', which is no optimizer"},
      {"parameter p : f32[0]", "cannot have the shape [0]"},
      {"parameter p : f32[B]", "cannot have the shape [B]"},
      {"parameter p : f32[] table", "cannot have the shape []"},
      {"parameter p : f32[1,1,1,1,1,1,1,1,1]", "cannot have the shape"},
      {"parameter p : f32[4294967296,4294967296]", "cannot have the shape"},
      {"group g [w]\ngroup g [b]", "the group 'g' is declared twice"},
      {"group g [w]\ngroup h [w]", "the group member 'w' is declared twice"},
      {"group g []", "'g' has 0 parameters"},
      {"group g [t, t2] sparse", "'g' has 2 parameters"},
      {"group g [none]", "'none', which is not a dense parameter"},
      {"group g [w] sparse", "'w', which is not a table"},
      {"group g [w, w]", "holds 'w' twice"},
      {"group g [w] sections [2: 6]", "a section of 6 on server 2"},
      {"group g [w] sections [-1: 6]", "a section of 6 on server -1"},
      {"group g [w] sections [0: -1]", "a section of -1 on server 0"},
      {"group g [w] sections [0: 7]", "a section of 7 on server 0"},
      {"group g [w] sections [0: 3, 0: 3]", "two sections on server 0"},
      {"group g [w] sections [0: 3, 1: 2]", "add up to 5, but it holds 6"},
      {"group g [t] sparse sections [1: 2, 0: 3]", "id % 2 == s"},
      {"group g [t] sparse sections [0: 2, 1: 3]", "id % 2 == s"},
      {"context put.w send dense [w] sections [0: 6]", "the context 'put.w' is declared twice"},
      {"context c send dense [w]", "add up to 0"},
      {"context c receive dense [w] sections [1: 6]", "served parameter 'w' is declared twice"},
      {"context c receive step_counter [] sections [0: 1, 1: 1]", "must be sent"},
      {"context c send step_counter [w] sections [0: 1, 1: 1]", "hold no parameter"},
      {"context c send step_counter [] sections [0: 1]", "add up to 1"},
      {"program @model.a() {\n}\nprogram @model.a() {\n}", "'model.a' is declared twice"},
      {"program @server.step(%x: f32[B]) {\n}", "cannot take 'x'"},
  };
  expectRejected(kDeclarations + "$", "m.ir", cases);
}

TEST(Verifier, RejectsInputs) {
  expectRejected("shardc 1\nprogram @trainer.step($) {\n}", "m.ir",
                 {
                     {"%x: token", "cannot take 'x' of type token"},
                     {"%x: f32[]", "cannot take 'x' of type f32[]"},
                     {"%x: f32[3]", "cannot take 'x' of type f32[3]"},
                     {"%x: f32[B,0]", "cannot take 'x' of type f32[B,0]"},
                     {"%x: f32[B,B]", "cannot take 'x' of type f32[B,B]"},
                     {"%x: f32[B] #0", "cannot give 'x' the buffer 0"},
                 });
}

TEST(Verifier, RejectsOutputsAndBuffers) {
  const std::vector<Rejection> cases{
      {"%a = batch_size : f32[]\nreturn %a, %a", "returns 'a' twice"},
      {"buffers [-1]", "a buffer of -1 bytes"},
      {"buffers [4]\n%a = batch_size : f32[]", "cannot give 'a' the buffer -1"},
      {"buffers [4]\n%a = constant {value = f32[] 1} : f32[] #0", "cannot give 'a' the buffer 0"},
      {"buffers [4]\n%a = batch_size : f32[] #0\n%b = neg %a : f32[] #0\nreturn %a",
       "puts 'b' in buffer 0 while 'a' is still needed"},
      {"buffers [4]\n%a = batch_size : f32[] #0\n%b = bce %a, %a : f32[] #0",
       "puts 'b' in buffer 0 while 'a' is still needed"},
      {"buffers [4]\n%a = batch_size : f32[] #0\n%v = reshape %a {shape = [1]} : f32[1]\n"
       "%b = batch_size : f32[] #0\nreturn %v",
       "puts 'b' in buffer 0 while 'a' is still needed"},
  };
  expectRejected("shardc 1\nprogram @trainer.step() {\n$\n}", "m.ir", cases);
}

TEST(Verifier, RejectsAnOpOnTheWrongRole) {
  expectRejected("shardc 1\nprogram @server.step() {\n$\n}", "m.ir:3:1",
                 {{"%a = batch_size : f32[]", "belongs on a trainer, but is in server.step"}});
}

TEST(Verifier, RejectsMalformedOps) {
  expectOpsRejected({
      {"add %x", "takes 2 operands, but has 1"},
      {"neg %x, %x", "takes 1 operand, but has 2"},
      {"concat {axis = 0}", "takes at least 1 operand, but has 0"},
      {"reshape %x", "lacks the attribute 'shape'"},
      {"reshape %x {shape = [0]}", "cannot have the shape [0]"},
      {"constant {value = f32[2] [1]}", "has 4 bytes for a constant of type f32[2]"},
      {"constant {value = f32[B] [1]}", "a constant of type f32[B]"},
      {"neg %x", "gives 1 result, but has 0"},
      {"%z = neg %x : f32[B,3]", "gives f32[B,2], but is marked f32[B,3]"},
      {"%z = broadcast %s {shape = [V]} : f32[V]", "uses the size V before anything sets it"},
      {"%a, %b = distinct_ids %i {parameter = t, count = U, rules = [strict]} : i64[U], i64[B]",
       "sets the size U"},
      {"%a, %b = distinct_ids %i {parameter = t, count = Q, rules = [strict]} : i64[Q], i64[B]",
       "sets the size Q"},
  });
}

TEST(TypeRules, RejectArithmetic) {
  expectOpsRejected({
      {"neg %r", "needs a dense value, but 'r' is rows<5>f32[U,3]"},
      {"neg %i", "needs f32 values, but 'i' is i64[B]"},
      {"add %x, %i", "needs f32 values"},
      {"pow %i, %i", "needs f32 values"},
      {"add %x, %y", "cannot broadcast f32[B,2] with f32[B,3]"},
      {"bce %x, %y", "needs operands of one shape"},
      {"softmax_cross_entropy %x, %n", "one label for each row"},
      {"softmax_cross_entropy_grad %s, %n", "one label for each row"},
      {"matmul %s, %w", "cannot multiply f32[] by f32[2,3]"},
      {"matmul %x, %w {transpose_b = 1}", "cannot multiply f32[B,2] by f32[2,3] transposed"},
      {"matmul %w, %cube", "cannot multiply f32[2,3] by f32[B,1,3]"},
      {"outer_sum %x, %w", "differ only in their last size"},
  });
}

TEST(TypeRules, RejectShapes) {
  expectOpsRejected({
      {"reshape %x {shape = [B,3]}", "cannot turn [B,2] into [B,3]"},
      {"reshape %x {shape = [2]}", "cannot turn [B,2] into [2]"},
      {"broadcast %x {shape = [B,3]}", "cannot stretch"},
      {"transpose %x {order = [0, 0]}", "each axis of f32[B,2] once"},
      {"concat %x {axis = 2}", "has axis 2, which f32[B,2] lacks"},
      {"concat %x {axis = 0}", "varies with the batch"},
      {"concat %x, %w {axis = 1}", "cannot join f32[B,2] and f32[2,3]"},
      {"slice %y {axis = 1, start = 2, size = 2}", "cannot take 2 of 3 positions from 2"},
      {"slice %y {axis = 1, start = 0, size = 1, step = 0}", "in steps of 0"},
      {"slice %y {axis = 1, start = 0, size = 2, step = -1}", "in steps of -1"},
      {"slice_grad %y {axis = 1, start = 0, size = 2}", "cannot take 3 of 2 positions"},
      {"slice_grad %y {axis = 1, start = 0, size = 2000000000000}", "cannot give f32[B,2"},
      {"reduce_sum %x {axes = [1, 0]}", "needs rising axes"},
  });
}

TEST(TypeRules, RejectLookups) {
  expectOpsRejected({
      {"lookup %w, %i {ids = strikt}", "did you mean 'strict'?"},
      {"lookup %s, %i", "needs a table with rows"},
      {"lookup %w, %x", "needs i64 values"},
      {"lookup_grad %y, %i, %y {shape = [2,3]}", "needs ids after each gradient"},
      {"lookup_grad %x, %i {shape = [2,3]}", "needs a gradient of type f32[B,3]"},
      {"distinct_ids %i {parameter = t, count = V, rules = []}", "one of `rules` for each"},
      {"read_rows %u {parameter = w}", "needs a table, but that is a dense parameter"},
      {"read_rows %n {parameter = t}", "needs a list of rows"},
      {"row_sparse %u, %y {parameter = t}", "needs values of shape [U,3]"},
  });
}

TEST(TypeRules, RejectStateAndUpdates) {
  expectOpsRejected({
      {"read {parameter = none}", "'none', which is not declared"},
      {"initialize {parameters = [w, none]}", "'none', which is not declared"},
      {"gradient %x {parameter = w}", "needs type f32[2,3]"},
      {"gradient %e {parameter = t}", "needs type rows<5>f32[U,3]"},
      {"sgd %s, %s, %s {parameters = []}", "needs step of type i64[]"},
      {"sgd %n, %n, %s {parameters = []}", "needs factor of type f32[]"},
      {"sgd %n, %s, %n {parameters = []}", "needs scale of type f32[]"},
      {"sgd %n, %s, %s {parameters = [w]}", "but 0 gradients"},
      {"sgd %n, %s, %s, %w {parameters = [b]}", "which is frozen"},
      {"adam %n, %s, %s, %w {parameters = [w]}", "another optimizer's state"},
      {"sgd %n, %s, %s, %x {parameters = [w]}", "cannot update 'w' of shape [2,3] with f32[B,2]"},
      {"sgd %n, %s, %s, %r {parameters = [big]}", "cannot update 'big'"},
      {"sum_squares %r, %i", "needs f32 values"},
      {"clip_scale %s {max = 1}", "needs sum of type i64[512]"},
      {"step_schedule %n {every = 0, factor = 1}", "`every` to be at least 1"},
  });
}

TEST(TypeRules, RejectCommunication) {
  expectOpsRejected({
      {"serve_pull {edge = e, contexts = [none]}", "'none', which is not a receive context"},
      {"push %w {edge = e, contexts = [get.w]}", "'get.w', which is not a send context"},
      {"serve_pull {edge = e, contexts = [get.t]}", "one of `id_sets` for each table"},
      {"serve_pull {edge = e, contexts = [get.t], id_sets = [1]}", "numbered in order from 0"},
      {"serve_pull {edge = e, contexts = [get.w], id_sets = [0]}", "more `id_sets` than tables"},
      {"serve_pull {edge = e, contexts = [get.t, get.big], id_sets = [0, 0]}", "of 5 and 6 rows"},
      {"pull_start {edge = e, contexts = [get.t], id_sets = [0]}", "needs 1 row list, but has 0"},
      {"pull_start %n {edge = e, contexts = [get.t], id_sets = [0]}", "needs a list of rows"},
      {"pull_wait %x {edge = e, contexts = [get.w]}", "needs a token first"},
      {"push {edge = e, contexts = [put.w]}", "has 0 operands, but its contexts carry 1"},
      {"push %x {edge = e, contexts = [put.w]}", "sends f32[B,2] where the context 'put.w'"},
      {"push %r, %r2 {edge = e, contexts = [put.t, put.t2], id_sets = [0, 0]}", "a set of U ids"},
      {"merge_push {edge = e, contexts = [put.w], sizes = []}", "one of `sizes` for each"},
      {"merge_push {edge = e, contexts = [put.w], sizes = [U, V]}", "a size of its own"},
      {"merge_push {edge = e, contexts = [put.w, put.t], id_sets = [0], sizes = [V, V]}",
       "a size of its own"},
      {"sum_servers %s {edge = e}", "needs i64 values"},
  });
}

} // namespace
} // namespace shardc::test
