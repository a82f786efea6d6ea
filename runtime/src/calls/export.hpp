#pragma once

#define KETJIT_EXPORT extern "C" __attribute__((visibility("default")))
