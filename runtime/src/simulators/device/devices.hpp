// The devices that a call's `device` attribute can name.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "contract.hpp"
#include "ketjit_device.h"
#include "simulators/device/substitutes.hpp"

namespace ketjit::runtime {

// An instance of a device in a shared library, whose version has been checked.
class NativeDevice {
 public:
  NativeDevice(const KetjitDevice& functions, int wires, const char* options);
  NativeDevice(const NativeDevice&) = delete;
  ~NativeDevice();

  // Only before the first run.
  Substitutes& substitutes() { return substitutes_; }
  // Does nothing, and gives false, unless it has all the readouts, and the gates or substitutes.
  bool try_to_run(std::span<const KetjitCircuit> circuits);
  void run(std::span<const KetjitCircuit> circuits);

 private:
  bool has(std::string_view name) const;

  const KetjitDevice functions_;
  std::vector<std::string> gates_;  // Sorted.
  Substitutes substitutes_;
  void* instance_ = nullptr;
  std::mutex mutex_;
};

// Runs circuits in Python. It sets the fault to 0 if that succeeds, and otherwise to a `Fault` with
// a message. A Ctrl-C can end such a function before its first line, and so leave the fault as it
// is.
using HostFunction = void (*)(int64_t device, const KetjitCircuit*, int64_t count, int32_t* fault,
                              char* message);

struct Device {
  void run(std::span<const KetjitCircuit> circuits) const;

  int64_t number = 0;
  std::string name;
  Role role = Role::kRuns;
  bool has_any_wires = false;  // Whether circuits may use wires beyond the register.
  HostFunction host = nullptr;
  std::shared_ptr<NativeDevice> native;  // The host gets only what this cannot run.
};

// Returns its number.
int64_t register_device(Device device);
void unregister_device(int64_t number);
std::shared_ptr<const Device> find_device(int64_t number);

}  // namespace ketjit::runtime
