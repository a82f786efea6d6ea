// One instruction set's kernels. The build compiles this file once for each, and defines
// KETJIT_VECTOR_BYTES, KETJIT_SYMBOL and KETJIT_NAME.
#include "simulators/dense/engine/simd/coefficients.hpp"
#include "simulators/dense/engine/simd/dense_kernels.hpp"
#include "simulators/dense/engine/simd/pair_kernels.hpp"
#include "simulators/dense/engine/simd/stream_kernels.hpp"

namespace ketjit {
namespace {

template <typename Real, Pairing kPairing>
constexpr void add_pair_kernels(Kernel* kernels) {
  // With one row in a pack, a quaternion costs what any complex matrix does.
  constexpr Form kUnit = kPairing == kInPack ? kComplex : kQuaternion;
  kernels[pair_kernel(kPairing, kComplex)] = PairKernel<Real, kPairing, kComplex>::kernel();
  kernels[pair_kernel(kPairing, kQuaternion)] = PairKernel<Real, kPairing, kUnit>::kernel();
  kernels[pair_kernel(kPairing, kReal)] = PairKernel<Real, kPairing, kReal>::kernel();
  kernels[pair_kernel(kPairing, kCross)] = PairKernel<Real, kPairing, kCross>::kernel();
}

template <typename Real>
constexpr Backend make_backend() {
  Backend backend{.width = kWidth<Real>,
                  .kernels = {},
                  .gather = Streams<Real>::gather,
                  .scatter = Streams<Real>::scatter,
                  .flush = Streams<Real>::flush,
                  .bind = Coefficients<Real>::bind,
                  .pull = Coefficients<Real>::pull,
                  .bind_terms = Streams<Real>::bind_terms,
                  .add_terms = Streams<Real>::add_terms,
                  .overlap_terms = Streams<Real>::overlap_terms,
                  .dot = Streams<Real>::dot,
                  .products = Streams<Real>::products,
                  .add_scaled = Streams<Real>::add_scaled};
  add_pair_kernels<Real, kStraight>(backend.kernels);
  add_pair_kernels<Real, kTwisted>(backend.kernels);
  add_pair_kernels<Real, kInPack>(backend.kernels);
  backend.kernels[kTableKernel] = TableKernel<Real>::kernel();
  backend.kernels[kFourByFourKernel] = DenseKernel<Real, 4, 4>::kernel();
  backend.kernels[kTwoByFourKernel] = DenseKernel<Real, 2, 4>::kernel();
  backend.kernels[kOneByFourKernel] = DenseKernel<Real, 1, 4>::kernel();
  backend.kernels[kDenseKernel] = DenseKernel<Real, 0, 0>::kernel();
  return backend;
}

}  // namespace

extern constinit const InstructionSet KETJIT_SYMBOL{KETJIT_NAME, make_backend<double>(),
                                                    make_backend<float>()};

}  // namespace ketjit
