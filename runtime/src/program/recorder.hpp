// Builds a stretch from gates, and refuses those that make no sense on the simulator's wires.
#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "program/setup.hpp"
#include "program/stretch.hpp"

namespace ketjit::runtime {

// A line of a call's `sites`. Finding its text takes a search, which most instructions never need.
struct Site {
  std::string_view lines;
  int64_t index = 0;
  std::string_view text() const;
};

class Recorder {
 public:
  explicit Recorder(const Setup& setup);

  // The index of a wire that `user` was given as a label.
  int wire_of_label(int64_t label, std::string_view user, Site site) const;
  int wire_of_index(int64_t index, std::string_view user, Site site) const;

  // The operation's digits and control values are in range.
  void gate(Operation operation, Site site);
  void check(const std::vector<int>& wires, std::string_view user, Site site) {
    check_distinct(wires, controls_, user, site);
  }
  void check_outside_spans(std::string_view user, Site site) const;
  void begin_adjoint();
  void end_adjoint();
  void begin_control(const std::vector<int>& wires, const std::vector<int>& values);
  void end_control();
  void measure(int wire, bool reset, int postselect, Site site);
  void readout(Readout readout, Site site);
  void snapshot(int64_t number, Site site);
  // The snapshot 0 is the present.
  int64_t operations_since(int64_t snapshot) const;

  // Starts an empty stretch: at the beginning, or with the outcome of a measurement.
  void restart(std::shared_ptr<const Measurement> after, int outcome);

  void reserve(size_t operations) { stretch_.operations.reserve(operations); }

  const Stretch& stretch() const { return stretch_; }
  Stretch finish();

  // Whether no later instruction can change the operations so far.
  bool is_settled() const;
  std::vector<Operation> take_operations();

 private:
  struct Span {
    bool is_adjoint;
    size_t start;  // The number of operations, or of controls, before it.
  };

  void append(Operation operation);
  void check_distinct(const std::vector<int>& wires, const std::vector<int>& controls,
                      std::string_view user, Site site);
  void require(Feature feature, std::string_view user) const;
  void check_irreversible(const Operation& operation, Site site) const;
  int64_t result_size(const Readout& readout, Site site) const;
  int64_t label_of(int wire) const;
  [[noreturn]] void fail_on_wire(int64_t wire, std::string_view user, Site site) const;

  const Setup& setup_;
  std::unordered_map<int64_t, int> wires_by_label_;
  Stretch stretch_;
  std::vector<Span> spans_;
  std::vector<int> controls_, control_values_;
  std::vector<bool> touched_, seen_;
};

}  // namespace ketjit::runtime
