// Whole runs over a batch. Small circuits lay it across the lanes, middling ones across the
// threads, and large ones take one element at a time.
#include <algorithm>
#include <optional>

#include "simulators/dense/engine/plan.hpp"
#include "simulators/dense/engine/readouts.hpp"
#include "simulators/dense/engine/simulation.hpp"
#include "simulators/dense/engine/threads.hpp"

namespace ketjit {
namespace {

constexpr int kMaxLaneBits = 10;                      // Index bits of a state that takes a lane.
constexpr size_t kMaxThreadBytes = size_t{1} << 21;   // Of a state that takes a thread.
constexpr size_t kMaxPartialBytes = size_t{1} << 24;  // Of the chunks' sums over the batch.
constexpr size_t kEvolutionSteps = 200;  // As many steps cost about what a short evolution does.

// What all of a job's chunks have in common.
struct Shape {
  Shape(const Plan& plan, const Job& job) {
    for (const Bank& bank : job.banks) slots += bank.size;
    pulls = std::ranges::any_of(job.cotangents, [](const auto& rows) { return rows.data; }) &&
            std::ranges::any_of(job.banks, [](const Bank& bank) { return bank.gradient.data; });
    marks.resize(2 * slots);
    int64_t first = 0;
    for (const Bank& bank : job.banks) {
      const bool wanted = pulls && bank.gradient.data;
      const bool varying =
          (bank.values.data && bank.values.stride) || (wanted && bank.gradient.stride);
      std::fill_n(marks.begin() + first, bank.size, wanted);
      std::fill_n(marks.begin() + slots + first, bank.size, varying);
      if (wanted && !bank.gradient.stride) shared += bank.size;
      first += bank.size;
    }
    for (size_t r = 0; r < job.results.size(); ++r) {
      const bool summed = job.results[r].data && !job.results[r].stride;
      if (summed) shared += result_size(plan.reg, plan.readouts[r]);
    }
  }

  int64_t slots = 0;
  int64_t shared = 0;  // Reals of output that are summed over the batch.
  bool pulls;
  std::vector<uint8_t> marks;  // Whether each slot is wanted, then whether each varies.
};

// Runs consecutive elements, a group of lanes at a time.
class Chunk {
 public:
  // Sums over the batch go to `partial`, in the order of for_each_shared, unless it is null.
  Chunk(const Plan& plan, const Schedule& schedule, const Job& job, const Shape& shape,
        double* partial)
      : plan_(plan),
        schedule_(schedule),
        job_(job),
        shape_(shape),
        partial_(partial),
        lanes_(schedule.layout.elements),
        rows_((1 + shape.pulls) * lanes_ * shape.slots * sizeof(double)) {
    clear_bytes(rows_.data(), (1 + shape.pulls) * lanes_ * shape.slots * sizeof(double));
    slots_.wanted = shape.marks.data();
    if (job.batch > 1) slots_.varying = shape.marks.data() + shape.slots;
    for (int l = 0; l < lanes_; ++l) {
      slots_.values[l] = rows_.doubles() + l * shape.slots;
      if (shape.pulls) slots_.gradients[l] = rows_.doubles() + (lanes_ + l) * shape.slots;
    }
  }

  void run(int64_t first, int64_t end) {
    Simulation simulation(schedule_, slots_, shape_.pulls);
    Tangents state(schedule_.layout, 0);
    std::optional<Tangents> costate;
    if (shape_.pulls) costate.emplace(schedule_.layout, 0);
    for (int64_t element = first; element < end; element += lanes_) {
      const int used = int(std::min<int64_t>(lanes_, end - element));
      load(element, used, element == first);
      simulation.run(state);
      if (costate) costate->clear();
      read(element, used, state, costate ? &*costate : nullptr);
      if (!costate) continue;
      simulation.sweep(state, *costate);
      store_own_gradients(element, used);
    }
    if (!costate) return;
    simulation.finish();
    store_shared_gradients();
  }

 private:
  // Spare lanes repeat the last element, and count for nothing.
  void load(int64_t element, int used, bool shared_too) {
    double* row = rows_.doubles();
    for (int l = 0; l < lanes_; ++l) {
      for (const Bank& bank : job_.banks) {
        if (bank.values.data && (shared_too || bank.values.stride)) {
          const int64_t source = element + std::min(l, used - 1);
          std::copy_n(bank.values.data + source * bank.values.stride, bank.size, row);
        }
        row += bank.size;
      }
    }
  }

  void read(int64_t element, int used, const Tangents& state, Tangents* costate) {
    next_partial_ = partial_;
    for (size_t r = 0; r < plan_.readouts.size(); ++r) {
      const Readout& readout = plan_.readouts[r];
      const int64_t size = result_size(plan_.reg, readout);
      const Rows<double> results = r < job_.results.size() ? job_.results[r] : Rows<double>{};
      const Rows<const double> cotangents = costate ? job_.cotangents[r] : Rows<const double>{};
      ReadoutTask m{readout, schedule_.observables[r], slots_, state,
                    cotangents.data ? costate : nullptr};
      double* const base =
          results.data && !results.stride ? sum_for(results.data, size) : results.data;
      for (int l = 0; l < used; ++l) {
        if (base) m.results[l] = base + (element + l) * results.stride;
        if (cotangents.data) m.cotangents[l] = cotangents.data + (element + l) * cotangents.stride;
      }
      if (cotangents.data && used < lanes_) {
        zeros_.assign(size, 0);
        std::fill(m.cotangents.begin() + used, m.cotangents.end(), zeros_.data());
      }
      measure(m);
    }
  }

  double* sum_for(double* output, int64_t size) {
    return partial_ ? std::exchange(next_partial_, next_partial_ + size) : output;
  }

  void store_own_gradients(int64_t element, int used) {
    for (int l = 0; l < used; ++l) {
      double* row = slots_.gradients[l];
      for (const Bank& bank : job_.banks) {
        if (bank.gradient.data && bank.gradient.stride) {
          double* out = bank.gradient.data + (element + l) * bank.gradient.stride;
          for (int64_t i = 0; i < bank.size; ++i) out[i] += std::exchange(row[i], 0);
        }
        row += bank.size;
      }
    }
  }

  void store_shared_gradients() {
    int64_t first = 0;
    for (const Bank& bank : job_.banks) {
      if (bank.gradient.data && !bank.gradient.stride) {
        double* out = sum_for(bank.gradient.data, bank.size);
        for (int l = 0; l < lanes_; ++l) {
          for (int64_t i = 0; i < bank.size; ++i) out[i] += slots_.gradients[l][first + i];
        }
      }
      first += bank.size;
    }
  }

  const Plan& plan_;
  const Schedule& schedule_;
  const Job& job_;
  const Shape& shape_;
  double *partial_, *next_partial_ = nullptr;
  int lanes_;
  Buffer rows_;
  Slots slots_;
  std::vector<double> zeros_;
};

// Calls visit(output, size) for each output that is summed over the batch.
template <typename Visit>
void for_each_shared(const Plan& plan, const Job& job, bool pulls, Visit visit) {
  for (size_t r = 0; r < job.results.size(); ++r) {
    if (job.results[r].data && !job.results[r].stride) {
      visit(job.results[r].data, result_size(plan.reg, plan.readouts[r]));
    }
  }
  for (const Bank& bank : job.banks) {
    if (pulls && bank.gradient.data && !bank.gradient.stride) visit(bank.gradient.data, bank.size);
  }
}

bool takes_lanes(const Plan& plan, int64_t batch) {
  if (!settings().fusion || batch < 2 || index_bits(plan.reg) > kMaxLaneBits) return false;
  // Each element of a batch takes its own number of products to evolve.
  if (plan.evolves) return false;
  const int width = Layout(plan.reg, true).width;
  const int64_t groups = (batch + width - 1) / width;
  return 3 * batch >= 2 * groups * width || index_bits(plan.reg) <= 4;
}

}  // namespace

void evaluate(const Plan& plan, const Job& job) {
  if (job.batch <= 0) return;
  const Shape shape(plan, job);
  const Schedule& schedule = plan.schedule(takes_lanes(plan, job.batch));
  const Layout& layout = schedule.layout;
  const int64_t groups = (job.batch + layout.elements - 1) / layout.elements;

  const double work = double(groups) * double(bit(layout.pack_bits) + 16) *
                      double(schedule.steps.size() + 4 + plan.evolves * kEvolutionSteps) *
                      (shape.pulls ? 4 : 1);
  double most = std::min({work / (2 * settings().threaded_work), double(kMaxChunks), double(groups),
                          double(kMaxPartialBytes) / double(8 * shape.shared + 1)});
  if (layout.bytes() > kMaxThreadBytes) most = 1;
  const int64_t chunks = std::bit_floor(uint64_t(std::max(most, 1.0)));

  const size_t reals = (chunks - 1) * shape.shared;
  const Buffer partial(reals * sizeof(double));
  std::fill_n(partial.doubles(), reals, 0.0);
  parallel_for(chunks, true, [&](int64_t chunk) {
    const auto bound = [&](int64_t c) {
      return std::min(c * groups / chunks * layout.elements, job.batch);
    };
    double* sums = chunk && reals ? partial.doubles() + (chunk - 1) * shape.shared : nullptr;
    Chunk(plan, schedule, job, shape, sums).run(bound(chunk), bound(chunk + 1));
  });
  const double* next = partial.doubles();
  for (int64_t chunk = 1; chunk < chunks; ++chunk) {
    for_each_shared(plan, job, shape.pulls, [&](double* output, int64_t size) {
      for (int64_t i = 0; i < size; ++i) output[i] += *next++;
    });
  }
}

}  // namespace ketjit
