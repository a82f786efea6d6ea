/* A small state-vector simulator behind ketjit's device interface. Build it with
 *
 *   cc -shared -fPIC -O2 -I FOLDER toy_device.c -o toy_device.so -lm
 *
 * where FOLDER is ketjit.NativeDevice.include_folder().
 */
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ketjit_device.h"

typedef double complex Amplitude;

typedef struct {
  int wires;
  size_t size;
  Amplitude* state;
} Toy;

static size_t bit_of(const Toy* toy, int32_t wire) { return toy->size >> (wire + 1); }

static void* toy_open(int32_t wires, const char* options, char* message) {
  if (wires > 20 || strcmp(options, "{}") != 0) {
    snprintf(message, KETJIT_MESSAGE_SIZE, "it has at most 20 wires, and no options.");
    return NULL;
  }
  Toy* toy = malloc(sizeof(Toy));
  Amplitude* state = malloc(sizeof(Amplitude) << wires);
  if (!toy || !state) {
    free(toy);
    free(state);
    snprintf(message, KETJIT_MESSAGE_SIZE, "it is out of memory.");
    return NULL;
  }
  *toy = (Toy){wires, (size_t)1 << wires, state};
  return toy;
}

static void toy_close(void* instance) {
  free(((Toy*)instance)->state);
  free(instance);
}

/* Applies a 2 by 2 matrix to the gate's last wire, where the bits of `controls` are set. */
static void transform(Toy* toy, const KetjitGate* gate, size_t controls, const Amplitude m[4]) {
  const size_t bit = bit_of(toy, gate->wires[gate->wire_count - 1]);
  for (size_t i = 0; i < toy->size; ++i) {
    if ((i & bit) || (i & controls) != controls) continue;
    const Amplitude zero = toy->state[i], one = toy->state[i | bit];
    toy->state[i] = m[0] * zero + m[1] * one;
    toy->state[i | bit] = m[2] * zero + m[3] * one;
  }
}

static void apply(Toy* toy, const KetjitGate* gate) {
  const double half = gate->parameter_count ? gate->parameters[0] / 2 : 0, r = sqrt(0.5);
  const double c = cos(half), s = sin(half);
  if (strcmp(gate->name, "RY") == 0) {
    transform(toy, gate, 0, (Amplitude[]){c, -s, s, c});
  } else if (strcmp(gate->name, "RZ") == 0) {
    transform(toy, gate, 0, (Amplitude[]){c - I * s, 0, 0, c + I * s});
  } else if (strcmp(gate->name, "Hadamard") == 0) {
    transform(toy, gate, 0, (Amplitude[]){r, r, r, -r});
  } else {
    transform(toy, gate, bit_of(toy, gate->wires[0]), (Amplitude[]){0, 1, 1, 0});
  }
}

static double expectation(const Toy* toy, const KetjitTerm* term) {
  Amplitude sum = 0;
  for (size_t from = 0; from < toy->size; ++from) {
    size_t to = from;
    Amplitude factor = 1;
    for (int32_t k = 0; k < term->wire_count; ++k) {
      const size_t bit = bit_of(toy, term->wires[k]);
      if (term->letters[k] != 3) to ^= bit;
      if (term->letters[k] == 2) factor *= I;
      if (term->letters[k] != 1 && (from & bit)) factor = -factor;
    }
    sum += conj(toy->state[to]) * factor * toy->state[from];
  }
  return term->coefficient * creal(sum);
}

static void sample(const Toy* toy, const KetjitCircuit* circuit, const KetjitReadout* readout) {
  uint64_t random = circuit->seed;
  double* next = readout->result;
  for (int64_t shot = 0; shot < circuit->shots; ++shot) {
    random = random * 6364136223846793005u + 1442695040888963407u;
    double left = (double)(random >> 11) * 0x1p-53;
    size_t i = 0;
    while (i + 1 < toy->size && (left -= pow(cabs(toy->state[i]), 2)) >= 0) ++i;
    for (int32_t k = 0; k < readout->wire_count; ++k) {
      *next++ = (i & bit_of(toy, readout->wires[k])) != 0;
    }
  }
}

static int32_t toy_run(void* instance, const KetjitCircuit* circuits, int64_t count,
                       char* message) {
  Toy* toy = instance;
  for (const KetjitCircuit* circuit = circuits; circuit < circuits + count; ++circuit) {
    if (circuit->shots > 1000000) {
      snprintf(message, KETJIT_MESSAGE_SIZE, "it takes at most a million shots.");
      return 1;
    }
    for (size_t i = 0; i < toy->size; ++i) toy->state[i] = i == 0;
    for (int64_t i = 0; i < circuit->gate_count; ++i) apply(toy, &circuit->gates[i]);
    for (int64_t i = 0; i < circuit->readout_count; ++i) {
      const KetjitReadout* readout = &circuit->readouts[i];
      if (readout->kind == KETJIT_SAMPLES) sample(toy, circuit, readout);
      if (readout->kind == KETJIT_STATE) {
        memcpy(readout->result, toy->state, toy->size * sizeof(Amplitude));
      }
      for (int64_t k = 0; k < readout->term_count; ++k) {
        *readout->result += expectation(toy, &readout->terms[k]);
      }
    }
  }
  return 0;
}

const KetjitDevice* ketjit_device(void) {
  static const char* const gates[] = {"RY", "RZ", "Hadamard", "CNOT", NULL};
  static const KetjitDevice device = {
      .version = KETJIT_DEVICE_VERSION,
      .name = "toy",
      .gates = gates,
      .readouts = KETJIT_SAMPLES | KETJIT_EXPECTATION | KETJIT_STATE,
      .open = toy_open,
      .run = toy_run,
      .close = toy_close,
  };
  return &device;
}
