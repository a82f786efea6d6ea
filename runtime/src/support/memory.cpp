#include "support/memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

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

}  // namespace

double available_bytes(const std::string& root) {
  const auto kibibytes = read_number(root + "/proc/meminfo", "MemAvailable:");
  double left = kibibytes ? 1024 * *kibibytes
                          : static_cast<double>(sysconf(_SC_PHYS_PAGES)) *
                                static_cast<double>(sysconf(_SC_PAGESIZE));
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
