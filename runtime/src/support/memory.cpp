#include "support/memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <iomanip>
#include <optional>
#include <string>

#include "support/error.hpp"

namespace ketjit::runtime {
namespace {

constexpr double kSmall = 48 << 20;
constexpr double kGibibyte = 1 << 30;

std::atomic<void (*)()> reclaimer{nullptr};

// The number after `name` at the start of a line.
std::optional<double> read_number(const std::string& file, std::string_view name = "") {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    double value = 0;
    if (line.starts_with(name) && std::istringstream(line.substr(name.size())) >> value) {
      return value;
    }
  }
  return std::nullopt;
}

struct GroupFiles {
  std::string folder;
  const char *limit, *usage, *reclaimable;
};

// Each of a group's ancestors may limit it. Inside a container only the root may exist.
double left_in_group(const GroupFiles& files, std::string group, double left) {
  while (true) {
    const std::string folder = files.folder + group + "/";
    if (const auto limit = read_number(folder + files.limit); limit && *limit < 0x1p60) {
      const double usage = read_number(folder + files.usage).value_or(0);
      const double cached = read_number(folder + "memory.stat", files.reclaimable).value_or(0);
      left = std::min(left, *limit - usage + cached);
    }
    const size_t slash = group.rfind('/');
    if (slash == std::string::npos) return left;
    group.resize(slash);
  }
}

double left_in_groups(const std::string& root, double left) {
  const GroupFiles version1{root + "/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                            "memory.usage_in_bytes", "total_inactive_file "};
  const GroupFiles version2{root + "/sys/fs/cgroup", "memory.max", "memory.current",
                            "inactive_file "};
  std::ifstream stream(root + "/proc/self/cgroup");
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with("0::")) left = left_in_group(version2, line.substr(3), left);
    if (const size_t at = line.find(":memory:"); at != std::string::npos) {
      left = left_in_group(version1, line.substr(at + 8), left);
    }
  }
  return left;
}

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
  left = left_in_groups(root, left);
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
  fail(what, " needs ", std::setprecision(3), bytes / kGibibyte, " GiB of memory, but ",
       available_bytes() / kGibibyte, " GiB are available.");
}

void set_memory_reclaimer(void (*reclaim)()) { reclaimer = reclaim; }

}  // namespace ketjit::runtime
