// One walk over a circuit's outcomes, and what its branches are good for.
//
// Without shifts there is one experiment. With them, a root starts with its directions open. At
// each knob that it passes, it starts further experiments that take some of those directions
// there. What is still open at the end of a branch goes to the readouts' own parameters, in which
// the results are linear. Since a shifted experiment walks on by itself, it finds the gates that
// follow outcomes which the unshifted circuit never has.
#pragma once

#include <optional>
#include <vector>

#include "execute/path.hpp"
#include "execute/query.hpp"
#include "execute/results.hpp"

namespace ketjit::runtime {

struct Experiment {
  struct Shift {
    int64_t depth;
    size_t knob;
    double amount;
  };

  bool is_plain() const { return open == 0 && shifts.empty(); }

  unsigned open = 0;
  std::vector<Shift> shifts;
  double weight = 1;
  int component = -1;           // That of the gradient to which it adds, or -1 for the results.
  std::optional<Shift> target;  // The knob at which it took the gradient's direction.
  int64_t branches = 1;
  std::vector<int64_t> undealt;  // The shots that each basis of its round has yet to get.
};

// What an experiment that is not plain needs from the end of one branch, and where that goes.
class Reading {
 public:
  Reading(const Experiment& experiment, Path& path, int64_t depth, const Results& results);

  bool is_needed() const { return !storage_.empty(); }
  Query& query() { return query_; }

  // Adds the answer, times the factor, to the results or the gradient.
  void credit(double factor);

 private:
  // A slot on which a result depends linearly.
  struct Linear {
    int64_t slot;
    double cotangent;
    const double* factor;
  };

  void ask_for_results();
  void ask_for_factors();

  const Experiment experiment_;
  Path& path_;
  Segment& segment_;
  const Results& results_;
  Query query_;
  std::vector<std::vector<double>> storage_;
  std::vector<Readout> factors_;
  std::vector<Linear> linear_;
};

}  // namespace ketjit::runtime
