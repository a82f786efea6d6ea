#include "simulators/device/devices.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "support/error.hpp"

namespace ketjit::runtime {
namespace {

struct Message {
  char* data() { return buffer.data(); }
  std::string_view text() const { return {buffer.data(), strnlen(buffer.data(), buffer.size())}; }

  std::array<char, KETJIT_MESSAGE_SIZE> buffer{};
};

struct Registry {
  std::mutex mutex;
  std::map<int64_t, std::shared_ptr<const Device>> devices;
  int64_t last_number = 0;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

NativeDevice::NativeDevice(const KetjitDevice& functions, int wires, const char* options)
    : functions_(functions) {
  for (const char* const* gate = functions.gates; *gate; ++gate) gates_.emplace_back(*gate);
  std::ranges::sort(gates_);
  Message message;
  instance_ = functions.open(wires, options, message.data());
  if (!instance_) fail("The device ", functions.name, " could not be opened: ", message.text());
}

NativeDevice::~NativeDevice() { functions_.close(instance_); }

bool NativeDevice::has(std::string_view name) const {
  return std::binary_search(gates_.begin(), gates_.end(), name);
}

bool NativeDevice::try_to_run(std::span<const KetjitCircuit> circuits) {
  const auto has_gate = [&](const KetjitGate& gate) {
    return has(gate.name) && (!gate.inverted || has("Adjoint")) &&
           (gate.control_count == 0 || has("Controlled"));
  };
  const auto offers = [&](const KetjitReadout& readout) {
    return (functions_.readouts & readout.kind) != 0;
  };
  std::vector<KetjitCircuit> native(circuits.begin(), circuits.end());
  std::vector<Substitutes::Circuit> rewritten(circuits.size());
  for (size_t i = 0; i < circuits.size(); ++i) {
    KetjitCircuit& one = native[i];
    if (!std::all_of(one.readouts, one.readouts + one.readout_count, offers)) return false;
    if (std::all_of(one.gates, one.gates + one.gate_count, has_gate)) continue;
    if (!substitutes_.rewrite(one, has_gate, rewritten[i])) return false;
    one.gates = rewritten[i].gates.data();
    one.gate_count = std::ssize(rewritten[i].gates);
  }
  run(native);
  for (size_t i = 0; i < circuits.size(); ++i) {
    if (rewritten[i].phase != 0) rewritten[i].restore_phase(circuits[i]);
  }
  return true;
}

void NativeDevice::run(std::span<const KetjitCircuit> circuits) {
  const std::lock_guard lock(mutex_);
  Message message;
  if (functions_.run(instance_, circuits.data(), std::ssize(circuits), message.data()) != 0) {
    fail_with(Fault::kDevice, "", "The device ", functions_.name, " failed: ", message.text());
  }
}

void Device::run(std::span<const KetjitCircuit> circuits) const {
  if (native && native->try_to_run(circuits)) return;
  Message message;
  auto fault = static_cast<int32_t>(Fault::kInterrupted);
  host(number, circuits.data(), std::ssize(circuits), &fault, message.data());
  if (fault == static_cast<int32_t>(Fault::kInterrupted)) fail_on_interrupt();
  if (fault != 0) fail_with(static_cast<Fault>(fault), "", message.text());
}

int64_t register_device(Device device) {
  const std::lock_guard lock(registry().mutex);
  const int64_t number = device.number = ++registry().last_number;
  registry().devices.emplace(number, std::make_shared<Device>(std::move(device)));
  return number;
}

void unregister_device(int64_t number) {
  std::unique_lock lock(registry().mutex);
  const auto entry = registry().devices.extract(number);
  lock.unlock();
}

std::shared_ptr<const Device> find_device(int64_t number) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().devices.find(number);
  if (found == registry().devices.end()) fail("The device of this circuit no longer exists.");
  return found->second;
}

}  // namespace ketjit::runtime
