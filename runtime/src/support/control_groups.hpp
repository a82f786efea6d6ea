// The limits that Linux's control groups put on this process. `root` is for tests.
#pragma once

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace ketjit::control_groups {

// The number after `name` at the start of a line.
inline std::optional<double> read_number(const std::string& file, std::string_view name = "") {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    double value = 0;
    if (line.starts_with(name) && std::istringstream(line.substr(name.size())) >> value) {
      return value;
    }
  }
  return std::nullopt;
}

struct Group {
  std::string folder;
  int version;
};

// The process's group and its ancestors, since each may limit it. Inside a container only the
// topmost folder may exist.
inline std::vector<Group> groups_of(const std::string& controller, const std::string& root) {
  std::vector<Group> groups;
  std::ifstream stream(root + "/proc/self/cgroup");
  for (std::string line; std::getline(stream, line);) {
    std::istringstream fields(line);
    std::string number, controllers, path;
    std::getline(std::getline(std::getline(fields, number, ':'), controllers, ':'), path);
    const int version = controllers.empty() ? 2 : 1;
    const bool listed = ("," + controllers + ",").find("," + controller + ",") != std::string::npos;
    if (version == 1 && !listed) continue;
    // Controllers that share a hierarchy are mounted under all their names, mostly with links.
    for (const std::string& mount : {controllers, version == 1 ? controller : controllers}) {
      for (size_t end = path.size(); end != std::string::npos;) {
        groups.push_back({root + "/sys/fs/cgroup/" + mount + path.substr(0, end) + "/", version});
        end = end == 0 ? std::string::npos : path.rfind('/', end - 1);
      }
      if (controllers == controller || version == 2) break;
    }
  }
  return groups;
}

inline constexpr double kUnlimited = std::numeric_limits<double>::infinity();

inline double bytes_left(const std::string& root) {
  double left = kUnlimited;
  for (const auto& [folder, version] : groups_of("memory", root)) {
    const bool old = version == 1;
    const auto limit = read_number(folder + (old ? "memory.limit_in_bytes" : "memory.max"));
    if (!limit || *limit >= 0x1p60) continue;
    const auto usage = read_number(folder + (old ? "memory.usage_in_bytes" : "memory.current"));
    const auto cached =
        read_number(folder + "memory.stat", old ? "total_inactive_file " : "inactive_file ");
    left = std::min(left, *limit - usage.value_or(0) + cached.value_or(0));
  }
  return left;
}

// A container may be shown many more cores than it has time on.
inline double cores(const std::string& root) {
  double cores = kUnlimited;
  for (const auto& [folder, version] : groups_of("cpu", root)) {
    double quota = 0, period = 0;
    if (version == 1) {
      quota = read_number(folder + "cpu.cfs_quota_us").value_or(0);
      period = read_number(folder + "cpu.cfs_period_us").value_or(0);
    } else {
      std::ifstream(folder + "cpu.max") >> quota >> period;
    }
    if (quota > 0 && period > 0) cores = std::min(cores, std::ceil(quota / period));
  }
  return cores;
}

}  // namespace ketjit::control_groups
