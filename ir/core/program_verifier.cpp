#include "ir/core/program_verifier.h"

#include "ir/core/dataflow.h"
#include "ir/core/devices.h"
#include "ir/core/fusion.h"
#include "ir/core/op_def.h"
#include "ir/core/ragged.h"
#include "ir/support/enum_names.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Support/Allocator.h>

namespace shardc::ir {

namespace {

class ProgramVerifier {
public:
  ProgramVerifier(const Module &module, const Program &program)
      : module_(module), program_(program), defined_(program.values.size()),
        names_(program.values.size()) {}

  void run() {
    if (program_.role != Role::Server)
      boundSymbols_.insert(kBatchSymbol);
    for (const ValueId input : program_.inputs)
      checkInput(input);
    checkRaggedInputs();
    for (const Op &op : program_.ops)
      checkOp(op);
    llvm::StringSet<> outputNames;
    for (const Output &output : program_.outputs)
      if (!isDefined(output.value) || !outputNames.insert(output.name).second)
        throw error("returns '{}' twice, or before it is defined", output.name);
    if (llvm::is_contained(defined_, false))
      throw error("lists a value that nothing defines");
    verifyDevices(module_, program_);
    verifyFusions(module_, program_);
    if (!program_.buffers.empty() || llvm::any_of(program_.values, hasBuffer))
      checkBuffers();
  }

private:
  static bool hasBuffer(const Value &value) { return value.buffer != kNoBuffer; }

  template <typename... Args> Error error(fmt::format_string<Args...> cause, Args &&...args) const {
    return badInput(module_.file, "the program {} {}", program_.name(),
                    fmt::format(cause, std::forward<Args>(args)...))
        .fix("correct the file, or rebuild it with `shardc transpile`");
  }

  bool exists(ValueId value) const { return value >= 0 && value < std::ssize(defined_); }
  bool isDefined(ValueId value) const { return exists(value) && defined_[value]; }

  void define(ValueId value) {
    if (!exists(value))
      throw error("defines value number {}, which it does not list", value);
    if (defined_[value] || !names_.insert(program_.nameOf(value)).second)
      throw error("defines '{}' twice", program_.nameOf(value));
    defined_[value] = true;
  }

  void checkInput(ValueId input) {
    define(input);
    const Type &type = program_.typeOf(input);
    if (program_.role == Role::Server || !type.isDense() || shapeProblem(type.shape) ||
        type.shape.empty() || type.shape.front().isStatic() || type.shape.front().factor != 1 ||
        !isStatic(llvm::ArrayRef(type.shape).drop_front()))
      throw error("cannot take '{}' of type {}: an input is a trainer's [B, fixed sizes...], "
                  "or a ragged [N, fixed sizes...]",
                  program_.nameOf(input), toString(type));
  }

  void checkRaggedInputs() {
    std::vector<bool> hasLengths(program_.values.size());
    for (const auto [values, lengths] : raggedInputs(program_))
      hasLengths[values] = program_.typeOf(lengths) == Type::i64({Dim::batch()});
    for (const ValueId input : program_.inputs) {
      if (!isRagged(program_.typeOf(input)))
        continue;
      const std::string &name = program_.nameOf(input);
      const std::string &symbol = program_.typeOf(input).shape.front().symbol;
      if (!hasLengths[input])
        throw error("takes the ragged '{}' without '{}' of type i64[B] right after it", name,
                    lengthsNameOf(name));
      if (module_.findSymbol(symbol) == nullptr || !boundSymbols_.insert(symbol).second)
        throw error("takes '{}', whose size {} is undeclared or already set", name, symbol);
    }
  }

  void checkOp(const Op &op) {
    if (!llvm::all_of(op.operands, [&](ValueId value) { return isDefined(value); }))
      throw error("has a {} that uses a value before it is defined", op.name());
    for (const ValueId result : op.results)
      define(result);
    const OpView view{.module = module_, .program = program_, .op = op};
    if (op.def->role != Role::Model && program_.role != Role::Model &&
        op.def->role != program_.role)
      throw view.error("belongs on a {}, but is in {}", nameOf(op.def->role), program_.name());

    const Types types = inferTypes(view);
    if (types.size() != op.results.size())
      throw view.error("gives {}, but has {}", counted(std::ssize(types), "result"),
                       op.results.size());
    for (const auto [index, type] : llvm::enumerate(types))
      if (type != view.result(index))
        throw view.error("gives {}, but is marked {}", toString(type),
                         toString(view.result(index)));
    checkSymbols(view, types);
  }

  void checkSymbols(const OpView &view, const Types &types) {
    if (view.op.def->binds != nullptr)
      for (const std::string &symbol : view.op.def->binds(view.op))
        if (module_.findSymbol(symbol) == nullptr || symbol == kBatchSymbol ||
            !boundSymbols_.insert(symbol).second)
          throw view.error("sets the size {}, which is undeclared or already set", symbol);
    for (const Type &type : types)
      for (const Dim &dim : type.shape)
        if (!dim.isStatic() && !boundSymbols_.contains(dim.symbol))
          throw view.error("uses the size {} before anything sets it", dim.symbol);
  }

  void checkBuffers() const {
    for (const int64_t bytes : program_.buffers)
      if (bytes < 0 || bytes > kMaxElements)
        throw error("has a buffer of {} bytes", bytes);
    const std::vector<bool> inArena = valuesInArena(program_);
    const std::vector<int> last = lastUses(program_);
    const std::vector<DeviceKind> memories = memoriesOf(program_);
    Values holders(program_.buffers.size(), -1);

    const auto claim = [&](ValueId id, int now) {
      const Value &value = program_.values[id];
      if (inArena[id] ? value.buffer < 0 || value.buffer >= std::ssize(holders) : hasBuffer(value))
        throw error("cannot give '{}' the buffer {}", value.name, value.buffer);
      if (!inArena[id])
        return;
      const ValueId holder = std::exchange(holders[value.buffer], id);
      if (holder >= 0 && memories[holder] != memories[id])
        throw error("puts '{}' and '{}' in buffer {}, but they are on different devices",
                    program_.nameOf(holder), value.name, value.buffer);
      if (holder >= 0 && last[holder] >= now && !mayOverwrite(holder, id, now, last))
        throw error("puts '{}' in buffer {} while '{}' is still needed there", value.name,
                    value.buffer, program_.nameOf(holder));
    };
    for (const ValueId input : program_.inputs)
      claim(input, -1);
    for (const auto [index, op] : llvm::enumerate(program_.ops))
      for (const ValueId result : op.results)
        claim(result, static_cast<int>(index));
  }

  bool mayOverwrite(ValueId holder, ValueId result, int now, const std::vector<int> &last) const {
    return now >= 0 && last[holder] == now && program_.ops[now].def->storage == Storage::InPlace &&
           program_.typeOf(holder) == program_.typeOf(result);
  }

  const Module &module_;
  const Program &program_;
  std::vector<bool> defined_;
  llvm::DenseSet<llvm::StringRef> names_;
  llvm::StringSet<llvm::BumpPtrAllocator> boundSymbols_;
};

} // namespace

void verifyProgram(const Module &module, const Program &program) {
  ProgramVerifier(module, program).run();
}

} // namespace shardc::ir
