#include "simulators/mps/terms.hpp"

#include "support/error.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime::mps {

Terms::Terms(const Operation& operation)
    : info_(operation.gate == Operation::kProject ? nullptr : &gate_table()[operation.gate]),
      kind_(kind_of(operation)),
      slot_(operation.slot),
      reals_(reals_of(operation)),
      scale_(operation.inverted ? -operation.scale : operation.scale),
      inverted_(operation.inverted) {
  if (!info_) {
    words_.add_outer_product(operation.wires, operation.digits[0], operation.digits[0]);
    close_word(operation, 1, -1);
    return;
  }
  if (kind_ != GateKind::kPrepare) close_word({}, 1, -1);
  if (kind_ != GateKind::kPauli) {
    add_entries(operation);
    return;
  }
  close_word(operation, 0, 0);
  for (size_t i = 0; i < operation.wires.size(); ++i) {
    words_.add(operation.wires[i], operation.digits[i]);
  }
  close_word(operation, 0, 1);
}

void Terms::close_word(const Operation& operation, Complex constant, int64_t place) {
  for (size_t i = 0; i < operation.controls.size(); ++i) {
    const int value = operation.control_values[i];
    words_.add(operation.controls[i], outer_product(value, value));
  }
  words_.close();
  constants_.push_back(constant);
  places_.push_back(place);
}

void Terms::add_entries(const Operation& operation) {
  const double letters = static_cast<double>(operation.wires.size() + operation.controls.size());
  require_memory(static_cast<double>(reals_) * (100 + 4 * letters), info_->name);
  const int64_t size = int64_t{1} << operation.wires.size();
  const auto add = [&](int64_t row, int64_t column, Complex constant, int64_t place) {
    words_.add_outer_product(operation.wires, row, column);
    close_word(operation, constant, place);
  };
  for (int64_t row = 0; row < size; ++row) {
    if (kind_ == GateKind::kPrepare) {
      add(row, 0, 0, row);
      continue;
    }
    if (kind_ == GateKind::kDiagonal) {
      add(row, row, -1, row);
      continue;
    }
    for (int64_t column = 0; column < size; ++column) {
      const int64_t place = row * size + column, source = inverted_ ? column * size + row : place;
      const double identity = row == column;
      if (kind_ == GateKind::kMatrix) {
        add(row, column, -identity, source);
      } else if (kind_ == GateKind::kFixed) {
        const Complex entry = inverted_ ? std::conj(info_->matrix[source]) : info_->matrix[source];
        if (entry != identity) add(row, column, entry - identity, -1);
      } else if (kind_ == GateKind::kRotation) {
        const auto moves = [&](const Eigenspace& space) {
          return space.eigenvalue != 0 && space.projector[place] != Complex();
        };
        if (std::ranges::any_of(info_->eigenspaces, moves)) add(row, column, 0, place);
      } else {
        malformed("a matrix product state cannot run ", info_->name);
      }
    }
  }
}

bool Terms::is_wanted(const Numbers& numbers) const {
  return numbers.wanted && reals_ > 0 &&
         std::any_of(numbers.wanted + slot_, numbers.wanted + slot_ + reals_, std::identity{});
}

Matrix Terms::of_angle(double value, bool derivative) const {
  const Matrix result = Matrix::zeros(words_.size(), 1);
  // What exp(i angle eigenvalue) adds to 1.
  const auto change = [&](double eigenvalue) {
    const double phase = scale_ * value * eigenvalue;
    const Complex turned(std::cos(phase), std::sin(phase));
    return derivative ? times({0, scale_ * eigenvalue}, turned) : turned - 1.0;
  };
  if (kind_ == GateKind::kPauli) {
    result(1) = (change(-0.5) + change(0.5)) / 2.0;
    result(2) = (change(-0.5) - change(0.5)) / 2.0;
    return result;
  }
  for (const Eigenspace& space : info_->eigenspaces) {
    const Complex factor = change(space.eigenvalue);
    for (int64_t i = 1; i < result.rows; ++i)
      result(i) += times(factor, space.projector[places_[i]]);
  }
  return result;
}

Matrix Terms::of_entries(const double* values) const {
  const Matrix result = Matrix::zeros(words_.size(), 1);
  for (int64_t i = 0; i < result.rows; ++i) {
    if (places_[i] < 0) continue;
    const double* const entry = values + slot_ + 2 * places_[i];
    result(i) = {entry[0], inverted_ ? -entry[1] : entry[1]};
  }
  return result;
}

Tensor Terms::coefficients(const Numbers& numbers) const {
  const bool is_angle = has_angle(kind_);
  Tensor result{is_angle ? of_angle(numbers.values[slot_], false) : of_entries(numbers.values)};
  for (int64_t i = 0; i < words_.size(); ++i) result.value(i) += constants_[i];
  if (!numbers.tape || !is_wanted(numbers)) return result;

  const Matrix slope = is_angle ? of_angle(numbers.values[slot_], true) : Matrix();
  if (numbers.direction) {
    result.tangent = is_angle ? slope.copy() : of_entries(numbers.direction);
    if (is_angle) result.tangent.scale(numbers.direction[slot_]);
  }
  result.node = numbers.tape->add_node(result.value);
  numbers.tape->on_the_way_back([this, slope, node = result.node, own = numbers.gradient + slot_] {
    const Matrix cotangent = node.take(words_.size());
    if (cotangent && slope) *own += overlap(cotangent, slope);
    for (int64_t i = 0; cotangent && !slope && i < cotangent.rows; ++i) {
      if (places_[i] < 0) continue;
      own[2 * places_[i]] += cotangent(i).real();
      own[2 * places_[i] + 1] += inverted_ ? -cotangent(i).imag() : cotangent(i).imag();
    }
  });
  return result;
}

}  // namespace ketjit::runtime::mps
