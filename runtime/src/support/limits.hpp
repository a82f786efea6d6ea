// The runtime's own limits. doc/limits.md explains them to users, with those of contract.py.
#pragma once

#include <cstdint>

namespace ketjit::limits {

// Without a derivative, the tape is simulated and emptied whenever it has grown by so much.
inline constexpr int64_t kFlushOperations = 1 << 17;
inline constexpr int64_t kFlushReals = 1 << 21;

// A tape that must be kept whole stops at this length.
inline constexpr int64_t kOperations = 1 << 22;
inline constexpr int64_t kReals = 1 << 28;

// The time of one evolution, times the sum of the sizes of its coefficients.
inline constexpr double kEvolutionRadians = 1e9;

inline constexpr int64_t kReadouts = 1 << 20;
inline constexpr int64_t kShots = int64_t{1} << 40;

inline constexpr double kNegligibleBranch = 1e-22;

// Postselection gives up after it has tried so many shots.
inline constexpr double kAttempts = 1e18;

// A matrix product state warns once it has dropped more of its weight. A gradient keeps a tape of
// about so many bytes, and repeats the earlier parts of a longer circuit.
inline constexpr double kSilentlyDiscarded = 1e-6;
inline constexpr double kMpsTapeBytes = 256 << 20;

// On a registered device.
inline constexpr int kDeviceMeasurements = 10;
inline constexpr int64_t kDeviceRetries = 1024;  // Times the shots.
inline constexpr int64_t kBatchGates = 1 << 21;

// For `resources` and `to_openqasm`.
inline constexpr int64_t kCountedMeasurements = 100'000;
inline constexpr int64_t kExportedMeasurements = 256;
inline constexpr int64_t kExportedBranches = 4096;

// Of each of the two caches: decoded programs, and the stretches of those without measurements.
inline constexpr int64_t kCachedPrograms = 4096;
inline constexpr int64_t kCachedTables = 4096;
inline constexpr int64_t kCachedTableBytes = 64 << 20;
inline constexpr int64_t kTickets = 64;
inline constexpr int64_t kTicketBytes = 256 << 20;
inline constexpr int64_t kOpenRuns = 512;
inline constexpr int kIdleSeconds = 60;
inline constexpr int64_t kSeededRuns = 4096;

}  // namespace ketjit::limits
