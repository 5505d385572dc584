// The one formula of each element-wise op, in the math interface of scalar_math.h. A NaN stays one,
// so that it reaches the loss and is reported.
//
// This file has no guard and no namespace. elementwise.h includes it for scalars and for the GPU,
// and runtime/simd includes it again for each instruction set, since a function can use a set's
// vectors only if it is compiled for that set.

/// A formula derives from one of these, and has `kOp`, the name of its op, and
/// `apply(math, operands..., attributes...)`, which gives the result.
template <int Operands> struct Elementwise {
  static constexpr int kOperands = Operands;
  /// The op's float attributes that the formula takes. Only a unary formula may have any.
  static constexpr std::array<const char *, 0> kAttributes{};
  /// Whether a binary formula also serves i64 operands.
  static constexpr bool kTakesIntegers = false;
  /// A loss has kernels of its own around its formula, since they check its operands.
  static constexpr bool kIsLoss = false;
};
using Unary = Elementwise<1>;
using Binary = Elementwise<2>;
using Ternary = Elementwise<3>;
struct Arithmetic : Binary {
  static constexpr bool kTakesIntegers = true;
};
struct Loss : Binary {
  static constexpr bool kIsLoss = true;
};

/// The first operand, which strides may repeat or rearrange.
struct Copy : Arithmetic {
  static constexpr const char *kOp = "broadcast";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M, V a, V) { return a; }
};

struct Add : Arithmetic {
  static constexpr const char *kOp = "add";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M, V a, V b) { return a + b; }
};

struct Sub : Arithmetic {
  static constexpr const char *kOp = "sub";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M, V a, V b) { return a - b; }
};

struct Mul : Arithmetic {
  static constexpr const char *kOp = "mul";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M, V a, V b) { return a * b; }
};

struct Div : Arithmetic {
  static constexpr const char *kOp = "div";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M, V a, V b) { return a / b; }
};

struct Min : Arithmetic {
  static constexpr const char *kOp = "min";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V a, V b) {
    return m.select(m.either(a < b, m.isNan(a)), a, b);
  }
};

struct Max : Arithmetic {
  static constexpr const char *kOp = "max";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V a, V b) {
    return m.select(m.either(a > b, m.isNan(a)), a, b);
  }
};

struct Less : Arithmetic {
  static constexpr const char *kOp = "less";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V a, V b) {
    return m.zeroUnless(a < b, m.of(1));
  }
};

struct Equal : Arithmetic {
  static constexpr const char *kOp = "equal";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V a, V b) {
    return m.zeroUnless(a == b, m.of(1));
  }
};

struct Pow : Binary {
  static constexpr const char *kOp = "pow";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V a, V b) {
    return m.pow(a, b);
  }
};

struct Fmod : Binary {
  static constexpr const char *kOp = "fmod";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V a, V b) {
    return m.fmod(a, b);
  }
};

struct Keep : Binary {
  static constexpr const char *kOp = "keep";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V a, V b) {
    return m.zeroUnless(b > m.of(0), a);
  }
};

struct Neg : Unary {
  static constexpr const char *kOp = "neg";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V x) { return m.neg(x); }
};

struct Abs : Unary {
  static constexpr const char *kOp = "abs";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V x) { return m.abs(x); }
};

struct Floor : Unary {
  static constexpr const char *kOp = "floor";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V x) { return m.floor(x); }
};

struct Sqrt : Unary {
  static constexpr const char *kOp = "sqrt";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V x) { return m.sqrt(x); }
};

struct Exp : Unary {
  static constexpr const char *kOp = "exp";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V x) { return m.exp(x); }
};

struct Log : Unary {
  static constexpr const char *kOp = "log";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V x) { return m.log(x); }
};

struct Sin : Unary {
  static constexpr const char *kOp = "sin";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V x) { return m.sin(x); }
};

struct Cos : Unary {
  static constexpr const char *kOp = "cos";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V x) { return m.cos(x); }
};

struct Erf : Unary {
  static constexpr const char *kOp = "erf";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V x) { return m.erf(x); }
};

struct Gelu : Unary {
  static constexpr const char *kOp = "gelu";
  /// The standard normal distribution's share below x.
  template <typename M, typename V> SHARDC_FORMULA static V below(M m, V x) {
    return m.mulAdd(m.erf(x * m.of(0.70710678F)), m.of(0.5F), m.of(0.5F));
  }
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V x) {
    return x * below(m, x);
  }
};

struct GeluGrad : Binary {
  static constexpr const char *kOp = "gelu_grad";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V gradient, V x) {
    const V density = m.exp(x * x * m.of(-0.5F)) * m.of(0.39894228F);
    return gradient * m.mulAdd(x, density, Gelu::below(m, x));
  }
};

struct Tanh : Unary {
  static constexpr const char *kOp = "tanh";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V x) { return m.tanh(x); }
};

struct TanhGrad : Binary {
  static constexpr const char *kOp = "tanh_grad";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V gradient, V y) {
    return gradient * m.negMulAdd(y, y, m.of(1));
  }
};

struct Sigmoid : Unary {
  static constexpr const char *kOp = "sigmoid";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V x) {
    return m.of(1) / (m.of(1) + m.exp(m.neg(x)));
  }
};

struct SigmoidGrad : Binary {
  static constexpr const char *kOp = "sigmoid_grad";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V gradient, V y) {
    return gradient * (y * (m.of(1) - y));
  }
};

struct Relu : Unary {
  static constexpr const char *kOp = "relu";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V x) {
    return m.zeroIf(x < m.of(0), x);
  }
};

struct ReluGrad : Keep {
  static constexpr const char *kOp = "relu_grad";
};

struct Clip : Unary {
  static constexpr const char *kOp = "clip";
  static constexpr std::array<const char *, 2> kAttributes{"low", "high"};
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V x, V low, V high) {
    return Min::apply(m, Max::apply(m, x, low), high);
  }
};

struct Choose : Ternary {
  static constexpr const char *kOp = "choose";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V condition, V a, V b) {
    return m.select(condition == m.of(0), b, a);
  }
};

struct BceWithLogits : Loss {
  static constexpr const char *kOp = "bce_with_logits";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V logit, V label) {
    const V slope = m.select(logit > m.of(0), m.of(1) - label, m.neg(label));
    // Models take softplus of masked logits, where infinity times 0 must be 0.
    return m.zeroIf(slope == m.of(0), slope * logit) + m.log1p(m.exp(m.neg(m.abs(logit))));
  }
};

struct Bce : Loss {
  static constexpr const char *kOp = "bce";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V probability, V label) {
    const V leastLog = m.of(-100);
    return m.neg(label) * Max::apply(m, m.log(probability), leastLog) -
           (m.of(1) - label) * Max::apply(m, m.log1p(m.neg(probability)), leastLog);
  }
};

struct BceGrad : Loss {
  static constexpr const char *kOp = "bce_grad";
  template <typename M, typename V> SHARDC_FORMULA static V apply(M m, V probability, V label) {
    const V leastVariance = m.of(1e-12F);
    return (probability - label) /
           Max::apply(m, probability * (m.of(1) - probability), leastVariance);
  }
};

using ElementwiseFormulas =
    List<Copy, Add, Sub, Mul, Div, Min, Max, Less, Equal, Pow, Fmod, Keep, Neg, Abs, Floor, Sqrt,
         Exp, Log, Sin, Cos, Erf, Gelu, GeluGrad, Tanh, TanhGrad, Sigmoid, SigmoidGrad, Relu,
         ReluGrad, Clip, Choose, BceWithLogits, Bce, BceGrad>;

/// Applies any formula, which ignores the operands and attributes that it does not take.
template <typename Formula, typename M, typename V>
SHARDC_FORMULA V evaluate(M m, const AttributeValues &attributes, V a, [[maybe_unused]] V b,
                          [[maybe_unused]] V c) {
  constexpr std::size_t kAttributeCount = std::tuple_size_v<decltype(Formula::kAttributes)>;
  static_assert(kAttributeCount == 0 || Formula::kOperands == 1);
  if constexpr (Formula::kOperands == 3)
    return Formula::apply(m, a, b, c);
  else if constexpr (Formula::kOperands == 2)
    return Formula::apply(m, a, b);
  else if constexpr (kAttributeCount == 0)
    return Formula::apply(m, a);
  else if constexpr (kAttributeCount == 1)
    return Formula::apply(m, a, m.of(attributes[0]));
  else
    return Formula::apply(m, a, m.of(attributes[0]), m.of(attributes[1]));
}
