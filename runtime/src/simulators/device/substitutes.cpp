#include "simulators/device/substitutes.hpp"

#include <algorithm>
#include <complex>
#include <string_view>

namespace ketjit::runtime {

void Substitutes::Circuit::restore_phase(const KetjitCircuit& original) const {
  const std::complex<double> factor = std::polar(1.0, -phase);
  for (const KetjitReadout& readout : std::span(original.readouts, original.readout_count)) {
    if (readout.kind != KETJIT_STATE) continue;
    for (int64_t i = 0; i < readout.result_size; i += 2) {
      const auto amplitude = factor * std::complex(readout.result[i], readout.result[i + 1]);
      readout.result[i] = amplitude.real();
      readout.result[i + 1] = amplitude.imag();
    }
  }
}

void Substitutes::add(const KetjitCircuit& rule) {
  std::vector<Gate>& gates = rules_.emplace_back();
  for (const KetjitGate& gate : std::span(rule.gates, rule.gate_count)) {
    const std::string_view name = gate.name;
    const int letters = name == "PauliRot" || name == "MultiRZ" ? gate.wire_count : 0;
    gates.push_back({gate.name,
                     gate.inverted,
                     {gate.wires, gate.wires + gate.wire_count},
                     {gate.letters, gate.letters + letters},
                     {gate.parameters, gate.parameters + gate.parameter_count}});
  }
}

bool Substitutes::rewrite(const KetjitCircuit& original,
                          const std::function<bool(const KetjitGate&)>& takes,
                          Circuit& found) const {
  const auto append = [&](const KetjitGate& gate) {
    if (takes(gate)) {
      found.gates.push_back(gate);
      return true;
    }
    if (gate.control_count > 0 || std::string_view(gate.name) != "GlobalPhase") return false;
    found.phase += gate.parameters[0];
    return true;
  };
  for (const KetjitGate& gate : std::span(original.gates, original.gate_count)) {
    if (append(gate)) continue;
    const auto rule = std::ranges::find_if(rules_, [&](const std::vector<Gate>& gates) {
      return gates[0].name == gate.name && gates[0].inverted == gate.inverted;
    });
    if (rule == rules_.end() || gate.control_count > 0) return false;
    for (const Gate& part : std::span(*rule).subspan(1)) {
      std::vector<int32_t>& wires = found.wires.emplace_back();
      for (const int32_t place : part.wires) wires.push_back(gate.wires[place]);
      KetjitGate made{};
      made.name = part.name.c_str();
      made.inverted = part.inverted;
      made.wire_count = static_cast<int32_t>(wires.size());
      made.wires = wires.data();
      made.letters = part.letters.data();
      made.parameter_count = std::ssize(part.parameters);
      made.parameters = part.parameters.data();
      if (!append(made)) return false;
    }
  }
  return true;
}

}  // namespace ketjit::runtime
