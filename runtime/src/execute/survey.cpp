#include "execute/survey.hpp"

namespace ketjit::runtime {

void survey(const Visit& visit, Viewer& viewer, Path& path, Agenda& agenda) {
  const Segment& segment = path.segment(visit.depth);
  if (!segment.stretch->measurement) {
    std::vector<Viewer::Shown> branch;
    for (int64_t depth = 0; depth <= visit.depth; ++depth) {
      branch.push_back({*path.segment(depth).stretch, path.segment(depth).values});
    }
    return viewer.show(branch);
  }
  const Measurement& measurement = *segment.stretch->measurement;
  viewer.check(measurement, visit.depth, visit.experiment->branches);
  if (measurement.postselect < 0 && viewer.sees_all_outcomes()) {
    ++visit.experiment->branches;
    follow(visit, segment, 1, agenda);
  }
  follow(visit, segment, measurement.postselect == 1, agenda);
}

}  // namespace ketjit::runtime
