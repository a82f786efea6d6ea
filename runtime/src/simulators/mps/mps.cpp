// The simulator that holds a matrix product state, with a site for each wire.
#include <atomic>
#include <bit>
#include <iomanip>
#include <utility>

#include "calls/export.hpp"
#include "simulators/mps/gradient.hpp"
#include "simulators/mps/sampling.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"

namespace ketjit::runtime {
namespace mps {
namespace {

// A gradient is of first order in the amplitude that its cotangent loses.
constexpr double kSilentlyLostByCotangent = limits::kSilentlyDiscarded * limits::kSilentlyDiscarded;
// A finite difference divides that amplitude by its step, which is about 1e-7.
constexpr double kSilentlyLostInDifference = limits::kSilentlyDiscarded * 1e-14;

// It returns true if the program takes the warning for an error.
std::atomic<bool (*)(const char*)> warn{nullptr};

// What the states of one call share.
struct Settings {
  // The options are those of mlir/ketjit_mlir/choice/mps.py. Without any, nothing is truncated.
  explicit Settings(const Setup& setup)
      : sites(std::max(setup.wires, 1)), site(setup.site), shifts(setup.shifts()) {
    if (shifts && setup.method == Method::kDifference) silently_lost = kSilentlyLostInDifference;
    if (setup.options.empty()) return;
    if (setup.options.size() != 3) malformed("a matrix product state takes three options");
    if (setup.options[0] > 0) limits.most_rank = setup.options[0];
    limits.cutoff = std::bit_cast<double>(setup.options[1]);
    // The weight that a QNode returns is not that of its shifted runs.
    has_told = setup.options[2] != 0 && !shifts;
  }

  void check(double lost) {
    if (!(lost > silently_lost) || std::exchange(has_told, true)) return;
    if (shifts) {
      return tell(lost, "a run with shifted parameters, so the derivative is approximate",
                  "Raise the device's max_bond_dim, or lower its cutoff.");
    }
    tell(lost, "the state, so the results are approximate",
         "Raise the device's max_bond_dim, lower its cutoff, or return "
         "ketjit.discarded_weight() to check it yourself.");
  }

  void tell(double weight, const char* what, const char* advice) const {
    std::ostringstream text;
    if (!site.empty()) text << site << ": ";
    // With one digit, Python does not repeat the warning at each step of a training.
    text << "truncation dropped about " << std::setprecision(1) << weight << " of the weight of "
         << what << ". " << advice;
    const auto hook = warn.load();
    if (hook && hook(text.str().c_str())) fail_with(Fault::kTruncated, "", text.str());
  }

  int sites;
  std::string site;
  bool shifts;
  double silently_lost = limits::kSilentlyDiscarded;
  BondLimits limits;
  bool has_told = false, has_told_of_gradient = false;
};

// The readouts at one snapshot, or at the end.
struct Stage {
  size_t blocks;  // How many come before it.
  std::vector<size_t> numbers;
  Observables observables;
};

struct MpsPlan final : Prepared {
  MpsPlan(const Blueprint& blueprint, int sites) {
    std::span<const Operation> rest = blueprint.operations;
    for (const int64_t later : pauses_of(blueprint.readouts)) {
      std::ranges::move(blocks_of(rest.first(rest.size() - later), sites),
                        std::back_inserter(blocks));
      rest = rest.last(later);
      std::vector<size_t> numbers;
      std::vector<Readout> readouts;
      for (size_t i = 0; i < blueprint.readouts.size(); ++i) {
        if (blueprint.readouts[i].later != later) continue;
        numbers.push_back(i);
        readouts.push_back(blueprint.readouts[i]);
      }
      stages.push_back({blocks.size(), std::move(numbers), Observables(readouts, sites)});
    }
  }

  std::vector<Block> blocks;
  std::vector<Stage> stages;
};

const MpsPlan& own(const Prepared& prepared) { return static_cast<const MpsPlan&>(prepared); }

class MpsState final : public SimulatedState {
 public:
  explicit MpsState(std::shared_ptr<Settings> settings)
      : settings_(std::move(settings)), chain_(settings_->sites, settings_->limits) {}

  std::shared_ptr<SimulatedState> copy() const override {
    return std::make_shared<MpsState>(*this);
  }

  void apply(const Prepared& prepared, const Parameters& parameters) override {
    const SerialBlas serial;
    for (const Block& block : own(prepared).blocks) {
      block.apply(chain_, block.coefficients({parameters.components[0]}));
    }
    settings_->check(discarded_weight());
  }

  OutcomeWeights weigh(const Measurement& measurement, int64_t, Random) override {
    const SerialBlas serial;
    chain_.move_centre(measurement.wire);
    const Matrix& centre = chain_[measurement.wire].value;
    OutcomeWeights found;
    for (int64_t i = 0; i < centre.columns; ++i) {
      found.weights[i % 2] += centre.some_columns(i, 1).weight();
    }
    if (!chain_.is_finite()) found.weights.fill(NAN);
    return found;
  }

  void read(const std::shared_ptr<const Prepared>& prepared, const Parameters& parameters,
            std::span<double* const> results, Random) override {
    const SerialBlas serial;
    own(*prepared).stages.back().observables.read(chain_, parameters.components[0], results);
  }

  bool can_be_sampled() const override { return chain_.is_finite() && chain_.weight() > 0; }

  void sample(const Draw& draw, std::function<void(const BitRows&)> take) override {
    const SerialBlas serial;
    draw_shots(chain_, draw, take);
  }

  void normalise() override {
    if (const double weight = chain_.weight(); weight > 0) chain_.scale(1 / std::sqrt(weight));
  }

  double discarded_weight() const override { return chain_.losses().weight; }

  void pull(const Prepared& prepared, const Values& values, Cotangents cotangents,
            std::array<double*, 2> gradients) override {
    const SerialBlas serial;
    const MpsPlan& plan = own(prepared);
    double lost = 0;
    for (const Stage& stage : plan.stages) {
      std::vector<const double*> given;
      for (const size_t number : stage.numbers) given.push_back(cotangents[number]);
      if (std::ranges::all_of(given, std::logical_not{})) continue;
      lost += add_gradient(std::span(plan.blocks).first(stage.blocks), stage.observables,
                           settings_->sites, settings_->limits, values, given, gradients[0]);
    }
    // If the state has lost more, that has been told or returned.
    const bool is_news =
        lost > kSilentlyLostByCotangent && discarded_weight() <= limits::kSilentlyDiscarded;
    if (is_news && !std::exchange(settings_->has_told_of_gradient, true)) {
      settings_->tell(lost, "the backward pass, so the gradient is approximate",
                      "Raise the device's max_bond_dim, or move the angles away from zero.");
    }
  }

 private:
  std::shared_ptr<Settings> settings_;
  Chain chain_;
};

class MpsSimulator final : public Simulator {
 public:
  explicit MpsSimulator(const Setup& setup) : settings_(std::make_shared<Settings>(setup)) {}

  // Copies share their tensors, and each of those is checked when it is made.
  double bytes(int, bool) const override { return sizeof(Tensor) * settings_->sites; }

  std::shared_ptr<const Prepared> prepare(const Blueprint& blueprint) const override {
    return std::make_shared<MpsPlan>(blueprint, settings_->sites);
  }

  std::shared_ptr<SimulatedState> start(int) override {
    return std::make_shared<MpsState>(settings_);
  }

 private:
  std::shared_ptr<Settings> settings_;
};

}  // namespace
}  // namespace mps

std::unique_ptr<Simulator> make_mps(const Setup& setup) {
  return std::make_unique<mps::MpsSimulator>(setup);
}

KETJIT_EXPORT void ketjit_set_lapack(const void* const* routines) { mps::set_lapack(routines); }
KETJIT_EXPORT void ketjit_on_truncation(bool (*hook)(const char*)) { mps::warn = hook; }

}  // namespace ketjit::runtime
