#include "simulators/mps/blocks.hpp"

#include <set>

#include "support/interrupt.hpp"

namespace ketjit::runtime::mps {
namespace {

// One for each entry of a matrix on one or two sites, column by column.
Words entry_words(int first, int count) {
  const std::array<int, 2> sites{first + 1, first};
  Words words;
  for (int entry = 0; entry < 1 << 2 * count; ++entry) {
    words.add_outer_product(std::span(sites).last(count), entry % (1 << count), entry >> count);
    words.close();
  }
  return words;
}

const Mixer& whole_matrix(int count) {
  // Never destroyed, since calls may outlive exit.
  static const auto* const mixers =
      new std::array{entry_words(0, 1).on_sites(0, 1), entry_words(0, 2).on_sites(0, 2)};
  return (*mixers)[count - 1];
}

void apply_narrow(const Block& block, Chain& chain, const Tensor& matrix, bool to_right) {
  if (block.last > block.first) {
    return chain.apply_to_pair(block.first, whole_matrix(2), matrix, to_right);
  }
  if (!std::ranges::all_of(block.gates, &Terms::is_surely_unitary)) chain.move_centre(block.first);
  chain.apply_to_site(block.first, whole_matrix(1), matrix);
}

// Takes the operations between two projections.
class Scheduler {
 public:
  explicit Scheduler(int sites) : latest_(sites, -1), waiting_(sites) {}

  void add(const Operation& operation) {
    std::vector<int> sites = operation.wires;
    sites.insert(sites.end(), operation.controls.begin(), operation.controls.end());
    if (sites.size() < 2) return waiting_[sites.empty() ? 0 : sites[0]].push_back(&operation);
    const auto [first, last] = std::ranges::minmax(sites);
    if (last - first > 1) {
      for (const int site : sites) flush(site);
      open(first, last, sites);
    } else {
      if (latest_[first] != latest_[last] || !ends_in_a_pair(first)) open(first, last, sites);
      for (const int site : sites) flush(site);
    }
    blocks_[latest_[first]].gates.emplace_back(operation);
  }

  // Of the blocks that may run, the next is always the nearest to the centre.
  void finish(int centre, std::vector<Block>& ordered) {
    for (size_t site = 0; site < waiting_.size(); ++site) flush(static_cast<int>(site));
    std::set<std::pair<int, int>> ready;  // By the sum of their ends.
    const auto offer = [&](int number) {
      if (awaited_[number] == 0)
        ready.emplace(blocks_[number].first + blocks_[number].last, number);
    };
    for (int number = 0; number < std::ssize(blocks_); ++number) offer(number);
    for (int place = 2 * centre; !ready.empty();) {
      auto next = ready.lower_bound({place, 0});
      if (next != ready.begin() &&
          (next == ready.end() || place - std::prev(next)->first <= next->first - place)) {
        --next;
      }
      const auto [own_place, number] = *next;
      ready.erase(next);
      if (!ordered.empty()) ordered.back().to_right = own_place >= place;
      place = own_place;
      for (const int follower : followers_[number]) {
        --awaited_[follower];
        offer(follower);
      }
      ordered.push_back(std::move(blocks_[number]));
    }
  }

 private:
  bool ends_in_a_pair(int site) const {
    return latest_[site] >= 0 && blocks_[latest_[site]].last == blocks_[latest_[site]].first + 1;
  }

  void open(int first, int last, std::span<const int> sites) {
    const int number = static_cast<int>(blocks_.size());
    blocks_.push_back({first, last});
    followers_.emplace_back();
    awaited_.push_back(0);
    for (const int site : sites) {
      if (latest_[site] >= 0) followers_[latest_[site]].push_back(number), ++awaited_[number];
      latest_[site] = number;
    }
  }

  void flush(int site) {
    if (waiting_[site].empty()) return;
    if (!ends_in_a_pair(site)) open(site, site, {&site, 1});
    for (const Operation* operation : waiting_[site]) {
      blocks_[latest_[site]].gates.emplace_back(*operation);
    }
    waiting_[site].clear();
  }

  std::vector<Block> blocks_;
  std::vector<std::vector<int>> followers_;
  std::vector<int> awaited_;                            // How many blocks each waits for.
  std::vector<int> latest_;                             // For each site, its last block.
  std::vector<std::vector<const Operation*>> waiting_;  // Gates on one site, after that block.
};

}  // namespace

bool Block::is_wanted(const Numbers& numbers) const {
  return std::ranges::any_of(gates, [&](const Terms& gate) { return gate.is_wanted(numbers); });
}

Words Block::words() const {
  return is_wide() ? gates[0].words() : entry_words(first, last - first + 1);
}

Tensor Block::coefficients(const Numbers& numbers) const {
  if (is_wide()) return gates[0].coefficients(numbers);
  Tensor matrix{Matrix::identity(2 << (last - first))};
  for (size_t i = 0; i < gates.size(); ++i) {
    matrix = mix(matrix, 1, matrices[i], gates[i].coefficients(numbers));
  }
  return matrix;
}

void Block::apply(Chain& chain, const Tensor& coefficients) const {
  check_interrupt();
  is_wide() ? chain.apply(mpo, coefficients) : apply_narrow(*this, chain, coefficients, to_right);
}

void Block::apply_adjoint(Chain& chain, const Matrix& coefficients) const {
  const Matrix conjugate = coefficients.conjugated();
  if (is_wide()) return chain.apply(Mpo(gates[0].words().adjoint(), first, last), {conjugate});
  apply_narrow(*this, chain, {conjugate.with_rows(2 << (last - first)).transposed()}, !to_right);
}

// No gate passes a projection, so a branch is truncated alike whether it comes whole or in parts.
std::vector<Block> blocks_of(std::span<const Operation> operations, int sites) {
  std::vector<Block> blocks;
  Scheduler scheduler(sites);
  int centre = 0;
  for (const Operation& operation : operations) {
    if (operation.gate != Operation::kProject) {
      scheduler.add(operation);
      continue;
    }
    scheduler.finish(centre, blocks);
    scheduler = Scheduler(sites);
    centre = operation.wires[0];
    blocks.push_back({centre, centre, {Terms(operation)}});
  }
  scheduler.finish(centre, blocks);
  for (Block& block : blocks) {
    if (block.is_wide()) block.mpo = Mpo(block.gates[0].words(), block.first, block.last);
    for (size_t i = 0; !block.is_wide() && i < block.gates.size(); ++i) {
      const int count = block.last - block.first + 1;
      block.matrices.push_back(block.gates[i].words().on_sites(block.first, count));
    }
  }
  return blocks;
}

}  // namespace ketjit::runtime::mps
