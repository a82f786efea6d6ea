# The engine's tests: cmake -S runtime/tests/engine -B build/engine [-DSANITIZE=address,undefined]
cmake_minimum_required(VERSION 3.22)
project(ketjit_engine_test LANGUAGES CXX)

set(SANITIZE "" CACHE STRING "The argument of -fsanitize, if any")
if(SANITIZE)
  add_compile_options(-g -fsanitize=${SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${SANITIZE})
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
include(../../src/simulators/dense/engine/engine.cmake)
include(engine_test.cmake)
