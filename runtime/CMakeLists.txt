cmake_minimum_required(VERSION 3.22)
project(ketjit_runtime LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "import importlib.util as u; print(u.find_spec('jaxlib').submodule_search_locations[0])"
  OUTPUT_VARIABLE jaxlib_folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

include(src/simulators/dense/engine/engine.cmake)

file(GLOB sources CONFIGURE_DEPENDS
     src/calls/*.cpp src/execute/*.cpp src/program/*.cpp src/simulators/*.cpp
     src/simulators/*/*.cpp src/support/*.cpp)
add_library(ketjit_calls OBJECT ${sources})
ketjit_unite_folders(ketjit_calls)
add_dependencies(ketjit_calls ketjit_generated)
target_include_directories(ketjit_calls PUBLIC src include ${GENERATED_DIR})
target_include_directories(ketjit_calls SYSTEM PUBLIC ${jaxlib_folder}/include)
target_link_libraries(ketjit_calls PUBLIC ketjit_engine ${CMAKE_DL_LIBS})
# The time goes into the engine. Here -O3 would only lengthen the build.
target_compile_options(ketjit_calls PRIVATE $<$<CONFIG:Release>:-O2>)
set_source_files_properties(src/simulators/subspace/kernels.cpp src/execute/gram.cpp PROPERTIES
                            COMPILE_OPTIONS "-ffp-contract=fast;-Wno-psabi")

add_library(ketjit MODULE)
target_link_libraries(ketjit PRIVATE ketjit_calls ketjit_engine)
set_target_properties(ketjit PROPERTIES PREFIX lib SUFFIX .so)

if(SKBUILD)
  install(TARGETS ketjit LIBRARY DESTINATION ketjit_runtime)
  install(DIRECTORY include DESTINATION ketjit_runtime)
elseif(NOT CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  # A plain build serves `import ketjit_runtime` from the source tree.
  set_target_properties(ketjit PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/ketjit_runtime)
endif()

option(KETJIT_ENGINE_TEST "Also build the engine's tests" OFF)
if(KETJIT_ENGINE_TEST)
  include(tests/engine/engine_test.cmake)
endif()

# With sanitizers, optimising takes longer than the tests would gain. The kernels stay as they are.
option(KETJIT_QUICK_BUILD "Optimise nothing but the kernels" OFF)
if(KETJIT_QUICK_BUILD)
  target_compile_options(ketjit_calls PRIVATE -O0)
  target_compile_options(ketjit_engine PRIVATE -O0)
endif()

option(KETJIT_PLAIN_KERNELS "Build the kernels without sanitizers, which take minutes on them" OFF)
foreach(target ketjit_baseline ketjit_avx2 ketjit_avx512)
  if(KETJIT_PLAIN_KERNELS AND TARGET ${target})
    target_compile_options(${target} PRIVATE -fno-sanitize=all -g0 -O1)
  endif()
endforeach()
