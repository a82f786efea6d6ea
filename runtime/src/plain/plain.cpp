// A plain, slow implementation of engine.hpp, used while runtime/src/engine has none.
#include <algorithm>
#include <cmath>
#include <complex>

#include "engine/engine.hpp"
#include "engine/gates.hpp"

namespace ketjit {
using C = std::complex<double>;
namespace {
struct D {
  C c[4]{};
  D() = default;
  D(C x) { c[0] = x; }
  D operator*(const D& o) const {
    D r;
    for (int s = 0; s < 4; ++s)
      for (int t = 0; t < 4; ++t)
        if (!(s & t)) r.c[s | t] += c[s] * o.c[t];
    return r;
  }
  D& operator+=(const D& o) { for (int s = 0; s < 4; ++s) c[s] += o.c[s]; return *this; }
  D conj() const { D r; for (int s = 0; s < 4; ++s) r.c[s] = std::conj(c[s]); return r; }
};
using V = std::vector<D>;
const C I(0, 1);
D real(const Parameters& p, int64_t k) {
  D r;
  for (int s = 0; s < 1 << p.order; ++s) if (p.components[s]) r.c[s] = p.components[s][k];
  return r;
}
D cplx(const Parameters& p, int64_t k) { D r = real(p, k); r += real(p, k + 1) * D(I); return r; }
D expi(D t, double l) {
  D r(std::exp(I * l * t.c[0]));
  r.c[1] = r.c[0] * I * l * t.c[1]; r.c[2] = r.c[0] * I * l * t.c[2];
  r.c[3] = r.c[0] * (I * l * t.c[3] - l * l * t.c[1] * t.c[2]);
  return r;
}
struct Entry { size_t r, c; D v; int64_t slot = -1; bool cx = false; D dv = {}; };
struct Map { std::vector<int> wires, controls, values; std::vector<Entry> e; bool conj = false; };
C pauli(const std::vector<int>& letters, size_t col, size_t& row) {
  C v = 1; row = col; int k = letters.size();
  for (int j = 0; j < k; ++j) {
    int l = letters[j], b = col >> (k - 1 - j) & 1;
    if (l == 1 || l == 2) row ^= size_t(1) << (k - 1 - j);
    if (l == 2) v *= b ? -I : I;
    if (l == 3 && b) v = -v;
  }
  return v;
}
std::vector<Map> maps(const Register& reg, const Operation& op, const Parameters& p) {
  Map m{op.wires, op.controls, op.control_values, {}};
  size_t d = size_t(1) << op.wires.size();
  if (op.gate < 0) m.e.push_back({size_t(op.digits[0]), size_t(op.digits[0]), D(1)});
  else {
    auto& g = gate_table()[op.gate];
    auto turn = [&](size_t r, size_t c, C w, double l) {
      D v = expi(real(p, op.slot), l) * D(w);
      if (w != 0.0) m.e.push_back({r, c, v, op.slot, false, v * D(I * l)});
    };
    auto entry = [&](size_t r, size_t c, size_t k) { m.e.push_back({r, c, cplx(p, op.slot + 2 * k), int64_t(op.slot + 2 * k), true}); };
    if (g.kind == GateKind::kChannel) {
      for (int w : op.wires) m.wires.push_back(w + reg.wires);
      for (size_t k = 0; k < d * d * d * d; ++k) entry(k / (d * d), k % (d * d), k);
      return {m};
    }
    for (size_t c = 0; c < d; ++c) {
      if (g.kind == GateKind::kPauli) {
        size_t r; C v = pauli(op.digits, c, r);
        turn(c, c, .5, .5); turn(c, c, .5, -.5); turn(r, c, .5 * v, -.5); turn(r, c, -.5 * v, .5);
      } else if (g.kind == GateKind::kDiagonal) entry(c, c, c);
      else if (g.kind == GateKind::kPrepare) entry(c, 0, c);
      else for (size_t r = 0; r < d; ++r) {
        if (g.kind == GateKind::kMatrix) entry(r, c, r * d + c);
        else if (g.kind == GateKind::kFixed) { if (g.matrix[r * d + c] != 0.0) m.e.push_back({r, c, D(g.matrix[r * d + c])}); }
        else for (auto& s : g.eigenspaces) turn(r, c, s.projector[r * d + c], s.eigenvalue);
      }
    }
  }
  if (op.inverted) { m.conj = true; for (auto& e : m.e) std::swap(e.r, e.c); }
  if (!reg.mixed) return {m};
  Map n = m; n.conj = !m.conj;
  for (int& w : n.wires) w += reg.wires;
  for (int& w : n.controls) w += reg.wires;
  return {m, n};
}
size_t spread(const std::vector<int>& wires, size_t x, int n) {
  size_t r = 0; int k = wires.size();
  for (int j = 0; j < k; ++j) r |= (x >> (k - 1 - j) & 1) << (n - 1 - wires[j]);
  return r;
}
template <class F, class G> void visit(const Map& m, int n, F f, G skip) {
  size_t mask = spread(m.wires, ~size_t(0), n), cm = spread(m.controls, ~size_t(0), n), cv = 0;
  for (size_t j = 0; j < m.controls.size(); ++j) cv |= size_t(m.values[j]) << (n - 1 - m.controls[j]);
  for (size_t i = 0; i < size_t(1) << n; ++i) if ((i & cm) != cv) skip(i);
  for (auto& e : m.e) {
    size_t r = spread(m.wires, e.r, n), c = spread(m.wires, e.c, n);
    for (size_t i = 0; i < size_t(1) << n; ++i) if (!(i & mask) && (i & cm) == cv) f(e, i | r, i | c);
  }
}
V forward(const Map& m, const V& v, int n) {
  V o(v.size());
  visit(m, n, [&](const Entry& e, size_t r, size_t c) { o[r] += (m.conj ? e.v.conj() : e.v) * v[c]; }, [&](size_t i) { o[i] = v[i]; });
  return o;
}
// Calls f(output, row, column, weight, slot): the output is the real part of weight * rho[row, column].
template <class F> void terms(const Readout& r, int n, const Parameters& p, F f) {
  using K = Readout::Kind;
  size_t N = size_t(1) << n, d = size_t(1) << r.wires.size(), mask = spread(r.wires, ~size_t(0), n);
  for (size_t i = 0; i < N; ++i) {
    if (r.kind == K::kMean) for (int64_t k = 0; k < r.size; ++k) f(k, i, i, C(1), r.slot + k);
    if (r.kind == K::kExpectation) for (auto& t : r.terms) {
      size_t col = 0, row;
      for (int w : t.wires) col = col << 1 | (i >> (n - 1 - w) & 1);
      C v = pauli(t.letters, col, row);
      f(0, i, i ^ spread(t.wires, row ^ col, n), v, t.slot);
    }
    if (i & mask) continue;
    auto at = [&](size_t x) { return i | spread(r.wires, x, n); };
    if (r.kind == K::kSparse) for (size_t k = 0; k < r.rows.size(); ++k) f(0, at(r.columns[k]), at(r.rows[k]), cplx(p, r.slot + 2 * k).c[0], -1);
    if (r.kind == K::kProbabilities) for (size_t k = 0; k < d; ++k) f(k, at(k), at(k), C(1), -1);
    if (r.kind == K::kDensity) for (size_t k = 0; k < d * d; ++k) { f(2 * k, at(k / d), at(k % d), C(1), -1); f(2 * k + 1, at(k / d), at(k % d), -I, -1); }
  }
}
}  // namespace
class Plan { public: Register reg; std::vector<Operation> ops; std::vector<Readout> outs; };
std::shared_ptr<const Plan> make_plan(const Register& reg, std::span<const Operation> o, std::span<const Readout> r) {
  return std::make_shared<Plan>(Plan{reg, {o.begin(), o.end()}, {r.begin(), r.end()}});
}
struct State::Impl {
  Register reg; int order, n; V v;
  D rho(size_t r, size_t c) const { return reg.mixed ? v[r << reg.wires | c] : v[r] * v[c].conj(); }
};
State::State(const Register& reg, int order) : impl_(new Impl{reg, order, reg.wires << reg.mixed, V(size_t(1) << (reg.wires << reg.mixed))}) { impl_->v[0] = D(1); }
State::State(const State& o) : impl_(new Impl(*o.impl_)) {}
State::State(State&&) noexcept = default;
State& State::operator=(State&&) noexcept = default;
State::~State() = default;
void State::apply(const Plan& plan, const Parameters& p) {
  for (auto& op : plan.ops) for (auto& m : maps(impl_->reg, op, p)) impl_->v = forward(m, impl_->v, impl_->n);
}
void State::read(const Plan& plan, const Parameters& p, std::span<double* const> results) const {
  int top = (1 << impl_->order) - 1;
  for (size_t k = 0; k < plan.outs.size(); ++k) {
    double* o = results[k];
    if (!o) continue;
    if (plan.outs[k].kind == Readout::Kind::kState) for (size_t i = 0; i < impl_->v.size(); ++i) { o[2 * i] += impl_->v[i].c[top].real(); o[2 * i + 1] += impl_->v[i].c[top].imag(); }
    terms(plan.outs[k], impl_->reg.wires, p, [&](size_t j, size_t r, size_t c, C w, int64_t s) { o[j] += (impl_->rho(r, c) * D(w) * (s < 0 ? D(1) : real(p, s))).c[top].real(); });
  }
}
void State::pull(const Plan& plan, const Parameters& p, std::span<const double* const> cts, std::array<double*, 2> g, const uint8_t*) && {
  auto& s = *impl_;
  auto add = [&](int64_t slot, const D& x) { for (int c = 0; c <= s.order; ++c) if (g[c]) g[c][slot] += x.c[c].real(); };
  V l(s.v.size());
  for (size_t k = 0; k < plan.outs.size(); ++k) {
    const double* ct = cts[k];
    if (!ct) continue;
    if (plan.outs[k].kind == Readout::Kind::kState) for (size_t i = 0; i < l.size(); ++i) l[i] += D(C(ct[2 * i], -ct[2 * i + 1]));
    terms(plan.outs[k], s.reg.wires, p, [&](size_t j, size_t r, size_t c, C w, int64_t slot) {
      D x(w * ct[j]);
      if (slot >= 0) { add(slot, x * s.rho(r, c)); x = x * real(p, slot); }
      if (s.reg.mixed) l[r << s.reg.wires | c] += x;
      else { l[r] += x * s.v[c].conj(); l[c] += (x * s.v[r]).conj(); }
    });
  }
  std::vector<Map> all; std::vector<V> before; V v(l.size()); v[0] = D(1);
  for (auto& op : plan.ops) for (auto& m : maps(s.reg, op, p)) { all.push_back(m); before.push_back(v); v = forward(m, v, s.n); }
  for (size_t k = all.size(); k--;) {
    auto& m = all[k]; V o(l.size());
    visit(m, s.n, [&](const Entry& e, size_t r, size_t c) {
      o[c] += l[r] * (m.conj ? e.v.conj() : e.v);
      if (e.slot < 0) return;
      D x = l[r] * before[k][c];
      if (m.conj) x = x.conj();
      if (e.cx) { add(e.slot, x); add(e.slot + 1, x * D(I)); } else add(e.slot, x * e.dv);
    }, [&](size_t i) { o[i] = l[i]; });
    l = o;
  }
}
std::array<double, 2> State::weights(int wire) const {
  std::array<double, 2> w{}; int n = impl_->reg.wires;
  for (size_t i = 0; i < size_t(1) << n; ++i) w[i >> (n - 1 - wire) & 1] += impl_->rho(i, i).c[0].real();
  return w;
}
std::array<double, 2> State::weights_with_tangents(int wire) const {
  std::array<double, 2> w{}; int n = impl_->reg.wires;
  for (size_t i = 0; i < size_t(1) << n; ++i) for (int c = 0; c < 4; ++c)
    w[i >> (n - 1 - wire) & 1] += impl_->reg.mixed ? std::abs(impl_->rho(i, i).c[c]) : std::norm(impl_->v[i].c[c]);
  return w;
}
void State::scale(double f) { for (auto& x : impl_->v) x = x * D(impl_->reg.mixed ? f : std::sqrt(f)); }
void State::sample(std::span<const double> points, std::span<uint64_t> out) const {
  auto w = weights(0); double sum = 0; size_t k = 0, last = 0;
  for (size_t i = 0; i < size_t(1) << impl_->reg.wires; ++i) {
    double q = impl_->rho(i, i).c[0].real() / (w[0] + w[1]); sum += q;
    if (q > 0) last = i;
    while (k < points.size() && points[k] < sum) out[k++] = i;
  }
  while (k < points.size()) out[k++] = last;
}
void evaluate(const Plan& plan, const Job& job) {
  for (int64_t b = 0; b < job.batch; ++b) {
    std::vector<double> x;
    for (auto& k : job.banks) for (int64_t i = 0; i < k.size; ++i) x.push_back(k.values.data ? k.values.data[b * k.values.stride + i] : 0);
    Parameters p{0, {x.data()}}; State s(plan.reg, 0); s.apply(plan, p);
    std::vector<double*> r; std::vector<const double*> c;
    for (auto& k : job.results) r.push_back(k.data ? k.data + b * k.stride : nullptr);
    for (auto& k : job.cotangents) c.push_back(k.data ? k.data + b * k.stride : nullptr);
    r.resize(plan.outs.size()); s.read(plan, p, r);
    if (c.empty()) continue;
    std::vector<double> g(x.size()); std::move(s).pull(plan, p, c, {g.data(), nullptr}, nullptr);
    size_t at = 0;
    for (auto& k : job.banks) for (int64_t i = 0; i < k.size; ++i, ++at) if (k.gradient.data) k.gradient.data[b * k.gradient.stride + i] += g[at];
  }
}
double bytes_needed(const Register& reg, int, bool) { return 64 * std::ldexp(2.0, reg.wires << reg.mixed); }
const char* instruction_set() { return "baseline"; }
int thread_count() { return 1; }
void set_thread_count(int) {}
void release_caches() {}
void set_interrupt_check(void (*)()) {}
}  // namespace ketjit
