#include "support/memory.hpp"

#include <sys/resource.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach/mach.h>
#endif

#include <algorithm>
#include <atomic>
#include <iomanip>
#include <string>

#include "support/control_groups.hpp"
#include "support/error.hpp"

namespace ketjit::runtime {
namespace {

using control_groups::read_number;

constexpr double kSmall = 48 << 20;
constexpr double kGibibyte = 1 << 30;

std::atomic<void (*)()> reclaimer{nullptr};

double left_under_limit(int resource, std::string_view usage, double left) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return left;
  const double used = 1024 * read_number("/proc/self/status", usage).value_or(0);
  return std::min(left, static_cast<double>(limit.rlim_cur) - used);
}

// What the system could hand out without swapping, or all its memory if it does not say.
double unused_bytes(const std::string& root) {
  const auto page = static_cast<double>(sysconf(_SC_PAGESIZE));
#ifdef __APPLE__
  static const mach_port_t host = mach_host_self();
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  if (host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) ==
      KERN_SUCCESS) {
    // The free pages include the speculative ones, and inactive pages are given up on demand.
    return page * (static_cast<double>(pages.free_count) + pages.inactive_count);
  }
#endif
  const auto kibibytes = read_number(root + "/proc/meminfo", "MemAvailable:");
  return kibibytes ? 1024 * *kibibytes : page * static_cast<double>(sysconf(_SC_PHYS_PAGES));
}

}  // namespace

double available_bytes(const std::string& root) {
  double left = unused_bytes(root);
  left = std::min(left, control_groups::bytes_left(root));
  left = left_under_limit(RLIMIT_AS, "VmSize:", left);
  left = left_under_limit(RLIMIT_DATA, "VmData:", left);
  return std::max(left, 0.0);
}

bool fits_in_memory(double bytes) {
  if (bytes <= kSmall || bytes <= available_bytes()) return true;
  if (const auto reclaim = reclaimer.load()) reclaim();
  return bytes <= available_bytes();
}

void require_memory(double bytes, std::string_view what) {
  if (fits_in_memory(bytes)) return;
  fail_with(Fault::kMemory, "", what, " needs ", std::setprecision(3), bytes / kGibibyte,
            " GiB of memory, but ", available_bytes() / kGibibyte, " GiB are available.");
}

void set_memory_reclaimer(void (*reclaim)()) { reclaimer = reclaim; }

}  // namespace ketjit::runtime
