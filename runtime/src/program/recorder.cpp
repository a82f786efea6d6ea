#include "program/recorder.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

Operation flip(int wire) {
  static const int pauli_x = gate_id("PauliX");
  Operation operation;
  operation.gate = pauli_x;
  operation.wires = {wire};
  return operation;
}

}  // namespace

std::string_view Site::text() const {
  std::string_view rest = lines;
  for (int64_t i = 0; i < index; ++i) {
    const size_t end = rest.find('\n');
    if (end == std::string_view::npos) return {};
    rest.remove_prefix(end + 1);
  }
  return rest.substr(0, rest.find('\n'));
}

Recorder::Recorder(const Setup& setup) : setup_(setup), touched_(setup.wires), seen_(setup.wires) {
  for (int wire = 0; wire < std::ssize(setup.labels); ++wire) {
    wires_by_label_.emplace(setup.labels[wire], wire);
  }
}

int64_t Recorder::label_of(int wire) const {
  return setup_.labels.empty() ? wire : setup_.labels[wire];
}

void Recorder::fail_on_wire(int64_t wire, std::string_view user, Site site) const {
  const int count = setup_.wires;
  bool consecutive = count > 1;
  for (int i = 1; i < count; ++i) {
    consecutive &= label_of(i) > label_of(i - 1) && label_of(i) - 1 == label_of(i - 1);
  }
  std::ostringstream wires;
  if (consecutive) {
    wires << "wires " << label_of(0) << " to " << label_of(count - 1);
  } else {
    wires << (count == 0 ? "no wires" : count == 1 ? "only wire " : "wires ");
    for (int i = 0; i < std::min(count, 32); ++i) wires << (i ? ", " : "") << label_of(i);
    if (count > 32) wires << " and " << count - 32 << " more";
  }
  fail_at(site.text(), user, " acts on wire ", wire, ", but the device has ", wires.str(), ".");
}

int Recorder::wire_of_index(int64_t index, std::string_view user, Site site) const {
  if (index < 0 || index >= setup_.wires) fail_on_wire(index, user, site);
  return static_cast<int>(index);
}

int Recorder::wire_of_label(int64_t label, std::string_view user, Site site) const {
  if (setup_.labels.empty()) return wire_of_index(label, user, site);
  const auto found = wires_by_label_.find(label);
  if (found == wires_by_label_.end()) fail_on_wire(label, user, site);
  return found->second;
}

void Recorder::check_distinct(const std::vector<int>& wires, const std::vector<int>& controls,
                              std::string_view user, Site site) {
  if (wires.size() + controls.size() < 2) return;
  for (const std::vector<int>* list : {&wires, &controls}) {
    for (const int wire : *list) {
      if (!seen_[wire]) {
        seen_[wire] = true;
      } else if (list == &controls && std::ranges::count(wires, wire)) {
        fail_at(site.text(), user, " has wire ", label_of(wire),
                " both as a control and as a target, but its wires must differ.");
      } else {
        fail_at(site.text(), user, " has wire ", label_of(wire),
                " repeated, but its wires must differ.");
      }
    }
  }
  for (const int wire : wires) seen_[wire] = false;
  for (const int wire : controls) seen_[wire] = false;
}

void Recorder::check_outside_spans(std::string_view user, Site site) const {
  if (spans_.empty()) return;
  fail_at(site.text(), user, " is not unitary, so it cannot stand inside ",
          spans_.back().is_adjoint ? "adjoint." : "ctrl.");
}

void Recorder::check_irreversible(const Operation& operation, Site site) const {
  const bool prepares = kind_of(operation) == GateKind::kPrepare;
  const std::string_view user = prepares ? "StatePrep" : "A noise channel";
  // Two adjoints leave a channel as it is, which lets noise follow the gates inside one.
  const bool is_restored = spans_.size() % 2 == 0 && std::ranges::all_of(spans_, &Span::is_adjoint);
  if (prepares || !is_restored) check_outside_spans(user, site);
  if (operation.inverted || !operation.controls.empty()) {
    fail_at(site.text(), user, " is not unitary, so it cannot be inverted or controlled.");
  }
  if (!prepares && !setup_.has(Feature::kChannels)) {
    fail_at(site.text(), "A noise channel cannot act on ", setup_.declaration().noun,
            ". Use default.mixed.");
  }
  for (const int wire : operation.wires) {
    if (prepares && touched_[wire]) {
      fail_at(site.text(), "StatePrep must come before any gate on its wires, but wire ",
              label_of(wire), " has been used. Reset it, or use qml.MottonenStatePreparation.");
    }
  }
}

void Recorder::gate(Operation operation, Site site) {
  if (!stretch_.readouts.empty()) malformed("a gate follows a readout");
  const GateInfo& info = gate_table()[operation.gate];
  if (info.kind == GateKind::kPrepare || info.kind == GateKind::kChannel) {
    check_irreversible(operation, site);
  }
  if (info.kind == GateKind::kEvolution) require(Feature::kEvolution, info.name);
  operation.controls.insert(operation.controls.end(), controls_.begin(), controls_.end());
  operation.control_values.insert(operation.control_values.end(), control_values_.begin(),
                                  control_values_.end());
  check_distinct(operation.wires, operation.controls, info.name, site);

  if (info.kind == GateKind::kBasis) {
    for (size_t i = 0; i < operation.wires.size(); ++i) {
      if (operation.digits[i] == 0) continue;
      Operation one = flip(operation.wires[i]);
      one.controls = operation.controls;
      one.control_values = operation.control_values;
      append(std::move(one));
    }
    return;
  }
  if (const int64_t size = reals_of(operation); size > 1 || info.strengths + info.polynomials > 0) {
    stretch_.entries.push_back(
        {operation.gate, first_slot_of(operation), size, std::string(site.text())});
  }
  append(std::move(operation));
}

void Recorder::append(Operation operation) {
  static const int identity = gate_id("Identity");
  if (operation.gate != identity) {
    for (const int wire : operation.wires) touched_[wire] = true;
  }
  stretch_.operations.push_back(std::move(operation));
}

void Recorder::begin_adjoint() {
  if (std::ssize(spans_) >= kMostWires) malformed("spans nest too deeply");
  spans_.push_back({true, stretch_.operations.size()});
}

void Recorder::end_adjoint() {
  if (spans_.empty() || !spans_.back().is_adjoint) malformed("END_ADJOINT has no ADJOINT");
  const auto span = std::span(stretch_.operations).subspan(spans_.back().start);
  spans_.pop_back();
  std::ranges::reverse(span);
  // `merged` ties an operation to the one before it, which is now the one after it.
  bool merged = false;
  for (Operation& operation : span) {
    operation.inverted = !operation.inverted;
    std::swap(merged, operation.merged);
  }
}

void Recorder::begin_control(const std::vector<int>& wires, const std::vector<int>& values) {
  if (std::ssize(spans_) + std::ssize(controls_) >= 2 * kMostWires) {
    malformed("spans nest too deeply");
  }
  spans_.push_back({false, controls_.size()});
  controls_.insert(controls_.end(), wires.begin(), wires.end());
  control_values_.insert(control_values_.end(), values.begin(), values.end());
}

void Recorder::end_control() {
  if (spans_.empty() || spans_.back().is_adjoint) malformed("END_CONTROL has no CONTROL");
  controls_.resize(spans_.back().start);
  control_values_.resize(controls_.size());
  spans_.pop_back();
}

void Recorder::measure(int wire, bool reset, int postselect, Site site) {
  if (!stretch_.readouts.empty()) malformed("a measurement follows a readout");
  if (!stretch_.snapshots.empty()) malformed("a measurement follows a snapshot");
  check_outside_spans("A measurement", site);
  stretch_.measurement = std::make_shared<Measurement>(
      Measurement{wire, reset, postselect, std::string(site.text()), touched_});
}

int64_t Recorder::result_size(const Readout& readout, Site site) const {
  using Kind = Readout::Kind;
  const int wires = static_cast<int>(readout.wires.size());
  const auto shots = static_cast<double>(setup_.shots);
  const auto check_exact = [&](std::string_view what) {
    if (shots > 0) fail_at(site.text(), what, " cannot be estimated from shots. Remove them.");
  };
  double size = 1;
  switch (readout.kind) {
    case Kind::kExpectation:
      break;
    case Kind::kSparse:
      check_exact("A sparse observable");
      break;
    case Kind::kProbabilities:
      size = std::ldexp(1, wires);
      break;
    case Kind::kDensity:
      check_exact("A density matrix");
      size = std::ldexp(2, 2 * wires);
      break;
    case Kind::kState:
      check_exact("The state");
      if (!setup_.has(Feature::kAmplitudes)) {
        malformed(setup_.declaration().noun, " has no state vector");
      }
      size = std::ldexp(2, setup_.wires);
      break;
    case Kind::kMean:
      size = static_cast<double>(readout.size);
      break;
    case Kind::kSamples:
    case Kind::kValueSamples:
      if (shots == 0) fail_at(site.text(), "Samples need shots. Set them with qml.set_shots.");
      size = shots * static_cast<double>(readout.kind == Kind::kSamples ? wires : readout.size);
  }
  // No machine has room for this, and the size would not stay exact.
  if (size > 0x1p52) require_memory(size * sizeof(double), "A result");
  return static_cast<int64_t>(size);
}

void Recorder::readout(Readout readout, Site site) {
  check_outside_spans("A measurement", site);
  if (std::ssize(stretch_.readouts) >= limits::kReadouts) malformed("there are too many readouts");
  check_distinct(readout.wires, {}, "A measurement", site);
  for (const PauliTerm& term : readout.terms) check_distinct(term.wires, {}, "A Pauli word", site);
  stretch_.result_sizes.push_back(result_size(readout, site));
  stretch_.readout_sites.emplace_back(site.text());
  stretch_.readouts.push_back(std::move(readout));
}

// A device that only sees is shown snapshots and evolutions too. The compiler gives no other any.
void Recorder::require(Feature feature, std::string_view user) const {
  if (!setup_.has(feature) && setup_.device == 0) {
    malformed(setup_.declaration().noun, " is given ", user);
  }
}

void Recorder::snapshot(int64_t number, Site site) {
  require(Feature::kEarlyReadouts, "a snapshot");
  check_outside_spans("A snapshot", site);
  if (number != std::ssize(stretch_.snapshots) + 1) malformed("the snapshots are out of order");
  stretch_.snapshots.push_back(stretch_.operations.size());
}

int64_t Recorder::operations_since(int64_t snapshot) const {
  if (snapshot > std::ssize(stretch_.snapshots)) malformed("there is no snapshot ", snapshot);
  if (snapshot == 0 || !setup_.has(Feature::kEarlyReadouts)) return 0;
  return stretch_.operations.size() - stretch_.snapshots[snapshot - 1];
}

void Recorder::restart(std::shared_ptr<const Measurement> after, int outcome) {
  stretch_ = {};
  if (!after) {
    touched_.assign(touched_.size(), false);
    return;
  }
  Operation& projection = stretch_.operations.emplace_back();
  projection.gate = Operation::kProject;
  projection.wires = {after->wire};
  projection.digits = {outcome};
  touched_ = after->touched;
  if (after->reset) {
    if (outcome == 1) stretch_.operations.push_back(flip(after->wire));
    touched_[after->wire] = false;
  }
  stretch_.opening = stretch_.operations.size();
  stretch_.after = std::move(after);
}

Stretch Recorder::finish() {
  if (!spans_.empty()) malformed("an ADJOINT or CONTROL does not end");
  return std::exchange(stretch_, {});
}

bool Recorder::is_settled() const { return std::ranges::none_of(spans_, &Span::is_adjoint); }

std::vector<Operation> Recorder::take_operations() {
  stretch_.entries.clear();
  stretch_.opening = 0;
  return std::exchange(stretch_.operations, {});
}

}  // namespace ketjit::runtime
