# The engine's tests: cmake -S runtime/tests/engine -B build/engine
cmake_minimum_required(VERSION 3.22)
project(ketjit_engine_test LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
include(../../src/simulators/dense/engine/engine.cmake)
include(engine_test.cmake)
