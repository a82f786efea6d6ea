// What the Python loader calls to open and register devices.
#include <cstdio>
#include <exception>

#include "calls/export.hpp"
#include "simulators/device/devices.hpp"

namespace ketjit::runtime {
namespace {

using Handle = std::shared_ptr<NativeDevice>;

// Leaves the text of a failure in the message.
template <typename Body>
void reporting(char* message, Body body) {
  try {
    body();
  } catch (const std::exception& error) {
    std::snprintf(message, KETJIT_MESSAGE_SIZE, "%s", error.what());
  }
}

}  // namespace

KETJIT_EXPORT Handle* ketjit_open_native(const KetjitDevice* functions, int32_t wires,
                                         const char* options, char* message) {
  Handle* handle = nullptr;
  reporting(message, [&] {
    handle = new Handle(std::make_shared<NativeDevice>(*functions, wires, options));
  });
  return handle;
}

KETJIT_EXPORT void ketjit_run_native(const Handle* handle, const KetjitCircuit* circuits,
                                     int64_t count, char* message) {
  reporting(message, [&] { (*handle)->run({circuits, static_cast<size_t>(count)}); });
}

KETJIT_EXPORT void ketjit_add_substitutes(const Handle* handle, const KetjitCircuit* rules,
                                          int64_t count, char* message) {
  reporting(message, [&] {
    for (int64_t i = 0; i < count; ++i) (*handle)->substitutes().add(rules[i]);
  });
}

KETJIT_EXPORT void ketjit_close_native(Handle* handle) { delete handle; }

KETJIT_EXPORT int64_t ketjit_register_device(const char* name, int role, bool has_any_wires,
                                             HostFunction host, const Handle* native) {
  return register_device(
      {0, name, static_cast<Role>(role), has_any_wires, host, native ? *native : nullptr});
}

KETJIT_EXPORT void ketjit_unregister_device(int64_t number) { unregister_device(number); }

}  // namespace ketjit::runtime
