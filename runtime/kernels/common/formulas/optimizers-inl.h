// The one formula of each optimizer, in the math interface of scalar_math.h. Like
// elementwise-inl.h, this file is included once for scalars and once for each instruction set.

/// An optimizer's formula derives from this, and has:
/// - `kOp`, the name of its op.
/// - `prepare(op)`, which gives the `UpdateStep` on the host. `op` is an `UpdateInputs`.
/// - `apply<HasExtras>(math, step, gradient, weight, state)`, which advances one weight's state and
///   gives the new weight.
template <int States> struct Optimizer {
  /// How many kinds of state each weight has, as in `OpDef::state`.
  static constexpr int kStates = States;
  /// Whether the optimizer keeps one number for each row of a table, and so has `advanceRow`.
  static constexpr bool kIsRowwise = false;
  static constexpr bool kScalesGradient = true;

  /// The part of a step that the attributes of every optimizer give.
  template <typename Op> static UpdateStep commonStep(const Op &op) {
    UpdateStep step;
    step.learningRate = static_cast<float>(op.learningRate());
    step.weightDecay = op.rounded("weight_decay");
    step.extras.clipLow = op.rounded("clip_low");
    step.extras.clipHigh = op.rounded("clip_high");
    step.extras.l1Decay = op.rounded("l1_decay");
    return step;
  }

  /// The gradient that `apply` takes: scaled, clipped, and with the weight's penalties.
  template <bool HasExtras, typename M, typename V>
  SHARDC_FORMULA static V regularized(M m, const UpdateStep &step, V gradient, V weight) {
    gradient = gradient * m.of(step.gradientScale);
    if constexpr (HasExtras) {
      // Comparisons leave a NaN as it is, so that it is reported.
      const V low = m.of(step.extras.clipLow), high = m.of(step.extras.clipHigh);
      gradient = m.select(gradient < low, low, gradient);
      gradient = m.select(gradient > high, high, gradient);
      const V penalty = m.of(step.extras.l1Decay) * m.copySign(m.of(1), weight);
      gradient = gradient + m.zeroIf(weight == m.of(0), penalty);
    }
    return m.mulAdd(m.of(step.weightDecay), weight, gradient);
  }

  /// The weight after a step of the learning rate against `direction`.
  template <bool HasExtras, typename M, typename V>
  SHARDC_FORMULA static V descended(M m, const UpdateStep &step, V weight, V direction) {
    if constexpr (HasExtras)
      weight = m.negMulAdd(m.of(step.extras.decoupledDecay), weight, weight);
    return m.negMulAdd(m.of(step.learningRate), direction, weight);
  }

  /// factor * state + term. State that decays with no gradient is cut to zero before it turns
  /// subnormal, which some processors compute a hundred times slower.
  template <typename M, typename V>
  SHARDC_FORMULA static V decayed(M m, float factor, V state, V term) {
    constexpr float kNegligible = 1e-34F;
    const V sum = m.mulAdd(m.of(factor), state, term);
    return m.zeroIf(m.abs(sum) < m.of(kNegligible), sum);
  }
};

struct Sgd : Optimizer<0> {
  static constexpr const char *kOp = "sgd";

  template <typename Op> static UpdateStep prepare(const Op &op) { return commonStep(op); }

  template <bool HasExtras, typename M, typename V>
  SHARDC_FORMULA static V apply(M m, const UpdateStep &step, V gradient, V weight, V *) {
    return descended<HasExtras>(m, step, weight, gradient);
  }
};

/// A running statistic: w = decay * w + gradient.
struct Accumulate : Sgd {
  static constexpr const char *kOp = "accumulate";
  static constexpr bool kScalesGradient = false;

  template <typename Op> static UpdateStep prepare(const Op &op) {
    UpdateStep step;
    step.learningRate = -1;
    step.extras.decoupledDecay = static_cast<float>(1 - op.setting("decay"));
    return step;
  }
};

struct Momentum : Optimizer<1> {
  static constexpr const char *kOp = "momentum";

  template <typename Op> static UpdateStep prepare(const Op &op) {
    UpdateStep step = commonStep(op);
    step.momentum = op.rounded("momentum");
    step.extras.nesterov = op.flag("nesterov");
    return step;
  }

  template <bool HasExtras, typename M, typename V>
  SHARDC_FORMULA static V apply(M m, const UpdateStep &step, V gradient, V weight, V *velocity) {
    V direction = *velocity = decayed(m, step.momentum, *velocity, gradient);
    if (HasExtras && step.extras.nesterov)
      direction = m.mulAdd(m.of(step.momentum), *velocity, gradient);
    return descended<HasExtras>(m, step, weight, direction);
  }
};

struct Adagrad : Optimizer<1> {
  static constexpr const char *kOp = "adagrad";

  template <typename Op> static UpdateStep prepare(const Op &op) {
    UpdateStep step = commonStep(op);
    step.epsilon = op.rounded("epsilon");
    step.extras.initialSum = op.rounded("initial_sum");
    return step;
  }

  template <bool HasExtras, typename M, typename V>
  SHARDC_FORMULA static V apply(M m, const UpdateStep &step, V gradient, V weight, V *squares) {
    V sum = *squares = m.mulAdd(gradient, gradient, *squares);
    if constexpr (HasExtras)
      sum = sum + m.of(step.extras.initialSum);
    return descended<HasExtras>(m, step, weight, gradient / (m.sqrt(sum) + m.of(step.epsilon)));
  }
};

struct RowwiseAdagrad : Optimizer<0> {
  static constexpr const char *kOp = "rowwise_adagrad";
  static constexpr bool kIsRowwise = true;

  template <typename Op> static UpdateStep prepare(const Op &op) {
    UpdateStep step = commonStep(op);
    step.epsilon = op.rounded("epsilon");
    return step;
  }

  /// Takes in the mean of the squares of a row's gradient, and gives that row's learning rate.
  SHARDC_FORMULA static float advanceRow(const UpdateStep &step, float meanSquare, float &sum) {
    sum += meanSquare;
    return step.learningRate / (sqrtf(sum) + step.epsilon);
  }

  template <bool HasExtras, typename M, typename V>
  SHARDC_FORMULA static V apply(M m, const UpdateStep &step, V gradient, V weight, V *) {
    return descended</*HasExtras=*/false>(m, step, weight, gradient);
  }
};

struct Adam : Optimizer<2> {
  static constexpr const char *kOp = "adam";

  template <typename Op> static UpdateStep prepare(const Op &op) {
    UpdateStep step = stepOfUpdate(op, op.updatesBefore + 1 + op.setting("steps_ahead"));
    step.extras.decoupledDecay =
        static_cast<float>(op.learningRate() * op.setting("decoupled_decay"));
    return step;
  }

  /// With the bias corrections of the update with this number, counted from 1.
  template <typename Op> static UpdateStep stepOfUpdate(const Op &op, double update) {
    const double beta1 = op.setting("beta1"), beta2 = op.setting("beta2");
    UpdateStep step = commonStep(op);
    step.epsilon = op.rounded("epsilon");
    step.beta1 = static_cast<float>(beta1);
    step.oneMinusBeta1 = static_cast<float>(1 - beta1);
    step.beta2 = static_cast<float>(beta2);
    step.oneMinusBeta2 = static_cast<float>(1 - beta2);
    step.learningRate = static_cast<float>(op.learningRate() / (1 - std::pow(beta1, update)));
    step.rootCorrection = static_cast<float>(1 / std::sqrt(1 - std::pow(beta2, update)));
    return step;
  }

  template <bool HasExtras, typename M, typename V>
  SHARDC_FORMULA static V apply(M m, const UpdateStep &step, V gradient, V weight, V *moments) {
    const V square = gradient * gradient;
    moments[0] = decayed(m, step.beta1, moments[0], m.of(step.oneMinusBeta1) * gradient);
    moments[1] = decayed(m, step.beta2, moments[1], m.of(step.oneMinusBeta2) * square);
    const V root = m.mulAdd(m.sqrt(moments[1]), m.of(step.rootCorrection), m.of(step.epsilon));
    return descended<HasExtras>(m, step, weight, moments[0] / root);
  }
};

/// Adam whose weight decay shrinks the weight itself, and stays out of the gradient and the
/// moments.
struct AdamW : Adam {
  static constexpr const char *kOp = "adamw";

  template <typename Op> static UpdateStep prepare(const Op &op) {
    UpdateStep step = stepOfUpdate(op, op.updatesBefore + 1);
    step.weightDecay = 0;
    step.extras.decoupledDecay = static_cast<float>(op.learningRate() * op.setting("weight_decay"));
    return step;
  }
};

struct SparseAdam : Adam {
  static constexpr const char *kOp = "sparse_adam";

  template <typename Op> static UpdateStep prepare(const Op &op) {
    UpdateStep step = stepOfUpdate(op, op.updatesBefore + 1);
    step.epsilon *= step.rootCorrection;
    return step;
  }
};

/// The linear term is kept times the learning rate, so that a schedule neither rescales the weights
/// nor divides by zero.
struct Ftrl : Optimizer<2> {
  static constexpr const char *kOp = "ftrl";

  template <typename Op> static UpdateStep prepare(const Op &op) {
    UpdateStep step = commonStep(op);
    step.epsilon = op.rounded("epsilon");
    step.l1 = static_cast<float>(op.learningRate() * op.setting("l1"));
    step.l2 = static_cast<float>(op.learningRate() * op.setting("l2"));
    return step;
  }

  template <typename M, typename V>
  SHARDC_FORMULA static V rootOf(M m, const UpdateStep &step, V squares) {
    return m.zeroIf(squares == m.of(0), m.sqrt(squares) + m.of(step.epsilon));
  }

  template <bool HasExtras, typename M, typename V>
  SHARDC_FORMULA static V apply(M m, const UpdateStep &step, V gradient, V weight, V *state) {
    V &squares = state[0], &linear = state[1];
    const V rootBefore = rootOf(m, step, squares);
    squares = m.mulAdd(gradient, gradient, squares);
    const V root = rootOf(m, step, squares);
    const auto isUnseen = squares == m.of(0);
    const V moved =
        m.negMulAdd(root - rootBefore, weight, m.mulAdd(m.of(step.learningRate), gradient, linear));
    linear = m.select(isUnseen, linear, moved);
    const V l1 = m.of(step.l1);
    const V shrunk = (m.copySign(l1, linear) - linear) / (root + m.of(step.l2));
    return m.select(isUnseen, weight, m.zeroIf(m.abs(linear) <= l1, shrunk));
  }
};

using OptimizerFormulas =
    List<Sgd, Accumulate, Momentum, Adagrad, RowwiseAdagrad, Adam, AdamW, SparseAdam, Ftrl>;
