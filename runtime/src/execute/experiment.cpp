#include "execute/experiment.hpp"

#include <algorithm>

namespace ketjit::runtime {
namespace {

using Kind = Readout::Kind;

bool has_nonzero_parameter(const Readout& readout, const double* values) {
  if (readout.kind == Kind::kMean) {
    return std::any_of(values + readout.slot, values + readout.slot + readout.size,
                       [](double value) { return value != 0; });
  }
  return std::ranges::any_of(readout.terms, [&](auto& term) { return values[term.slot] != 0; });
}

}  // namespace

Reading::Reading(const Experiment& experiment, Path& path, int64_t depth, const Results& results)
    : experiment_(experiment), path_(path), segment_(path.segment(depth)), results_(results) {
  if (experiment.open == kGradientDirection) {
    ask_for_factors();
  } else if (!(experiment.open & kGradientDirection)) {
    ask_for_results();
  }
}

void Reading::ask_for_results() {
  const Stretch& stretch = *segment_.stretch;
  query_.readouts = stretch.readouts;
  query_.values = segment_.values.component(experiment_.open).data();
  query_.results.resize(stretch.readouts.size());
  for (size_t i = 0; i < stretch.readouts.size(); ++i) {
    if (experiment_.target ? !results_.cotangents()[i] : !results_.totals()[i]) continue;
    if (experiment_.open != 0 && !has_nonzero_parameter(stretch.readouts[i], query_.values)) {
      continue;
    }
    query_.results[i] = storage_.emplace_back(stretch.result_sizes[i]).data();
  }
}

// The factor of a coefficient is its word's expectation, and that of a MEAN's value is the
// probability of the branch, which is the expectation of the empty word.
void Reading::ask_for_factors() {
  static constexpr double kOne = 1;
  const auto ask = [&](PauliTerm word, int64_t later) {
    word.slot = 0;
    factors_.emplace_back().terms = {std::move(word)};
    factors_.back().later = later;
    return query_.results.emplace_back(storage_.emplace_back(1).data());
  };
  const std::vector<uint8_t>& wanted = segment_.values.wanted();
  const double* probability = nullptr;
  for (size_t i = 0; i < segment_.stretch->readouts.size(); ++i) {
    const Readout& readout = segment_.stretch->readouts[i];
    const double* const cotangent = results_.cotangents()[i];
    if (!cotangent) continue;
    for (const PauliTerm& term : readout.terms) {
      if (wanted[term.slot]) linear_.push_back({term.slot, *cotangent, ask(term, readout.later)});
    }
    for (int64_t j = 0; readout.kind == Kind::kMean && j < readout.size; ++j) {
      if (!wanted[readout.slot + j]) continue;
      if (!probability) probability = ask({}, 0);
      linear_.push_back({readout.slot + j, cotangent[j], probability});
    }
  }
  query_.readouts = factors_;
  query_.values = &kOne;
}

void Reading::credit(double factor) {
  factor *= experiment_.weight;
  if (!linear_.empty()) {
    double* const gradient = segment_.gradient(experiment_.component);
    for (const Linear& entry : linear_) {
      gradient[entry.slot] += factor * entry.cotangent * *entry.factor;
    }
    return;
  }
  double product = 0;
  for (size_t i = 0; i < query_.results.size(); ++i) {
    const double* const result = query_.results[i];
    for (int64_t j = 0; result && j < segment_.stretch->result_sizes[i]; ++j) {
      if (experiment_.target) {
        product += results_.cotangents()[i][j] * result[j];
      } else {
        results_.totals()[i][j] += factor * result[j];
      }
    }
  }
  if (!experiment_.target) return;
  Segment& segment = path_.segment(experiment_.target->depth);
  double* const gradient = segment.gradient(experiment_.component);
  const Knob& knob = segment.shiftable->knobs()[experiment_.target->knob];
  for (const Knob::Source& source : knob.sources) {
    gradient[source.slot] += source.scale * factor * product;
  }
}

}  // namespace ketjit::runtime
