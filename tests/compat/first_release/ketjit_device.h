/* The interface between ketjit and a device in a shared library. It is C99, and needs no other part
 * of ketjit.
 *
 * The library defines `ketjit_device`. ketjit decomposes circuits into the device's gate set, runs
 * their loops and branches, and builds derivatives from shifted circuits, so a device only ever
 * sees straight lists of gates. Calls for one instance never overlap, but may come from any thread.
 */
#ifndef KETJIT_DEVICE_H
#define KETJIT_DEVICE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KETJIT_DEVICE_VERSION 1

/* The size of the buffer for an error's message, with its closing zero. */
#define KETJIT_MESSAGE_SIZE 2048

/* Wires are numbered from 0. In any list of wires the first is the highest bit of an index, and a
 * complex number is its real part followed by its imaginary part. */
typedef struct KetjitGate {
  const char* name; /* PennyLane's. */
  int32_t inverted; /* Whether to apply the conjugate transpose. Never set for a rotation. */
  int32_t wire_count;
  const int32_t* wires;
  const int32_t* letters; /* For PauliRot, one for each wire: 0 to 3 for I, X, Y, Z. */
  int32_t control_count;
  const int32_t* controls;
  const int32_t* control_values;
  int64_t parameter_count;
  const double* parameters; /* An angle, or the complex entries of a matrix or vector, by rows. */
} KetjitGate;

typedef struct KetjitTerm {
  double coefficient;
  int32_t wire_count;
  const int32_t* wires;
  const int32_t* letters; /* 1 to 3 for X, Y, Z. */
} KetjitTerm;

enum KetjitReadoutKind {
  KETJIT_SAMPLES = 1,       /* For each shot, a row with the bit of each wire. */
  KETJIT_EXPECTATION = 2,   /* One number: that of the sum of the terms. */
  KETJIT_PROBABILITIES = 4, /* Those of the wires' basis states. */
  KETJIT_DENSITY = 8,       /* The wires' complex density matrix, by rows. */
  KETJIT_STATE = 16         /* The complex amplitudes. Its wires are all the wires. */
};

typedef struct KetjitReadout {
  int32_t kind;
  int32_t wire_count;
  const int32_t* wires;
  int64_t term_count;
  const KetjitTerm* terms;
  int64_t result_size;
  double* result; /* For the device to fill. It starts as zeros. */
} KetjitReadout;

/* It starts in |0...0>. With shots its one readout is KETJIT_SAMPLES, and without them none is. */
typedef struct KetjitCircuit {
  int64_t gate_count;
  const KetjitGate* gates;
  int64_t readout_count;
  const KetjitReadout* readouts;
  int64_t shots;
  uint64_t seed; /* A simulator that draws from it follows qjit's `seed`. */
} KetjitCircuit;

/* A function that fails writes a message for the user, and returns NULL or a number other than 0.
 * No exception may leave it. */
typedef struct KetjitDevice {
  int32_t version; /* KETJIT_DEVICE_VERSION. It stays the first member in every version. */
  const char* name;

  /* The gates that it takes, ending with NULL. "Adjoint" lets any of them be inverted, and
   * "Controlled" lets any have controls. */
  const char* const* gates;
  int32_t readouts; /* The sum of the kinds that it offers. */

  /* Makes an instance. `options` is a JSON object with the user's keyword arguments. */
  void* (*open)(int32_t wires, const char* options, char* message);

  /* Runs a batch, such as the shifted circuits of a gradient. Its pointers last until it returns.
   */
  int32_t (*run)(void* instance, const KetjitCircuit* circuits, int64_t count, char* message);

  void (*close)(void* instance);
} KetjitDevice;

#if defined(__GNUC__)
__attribute__((visibility("default")))
#endif
const KetjitDevice* ketjit_device(void);

#ifdef __cplusplus
}
#endif

#endif
