# Defines the library ketjit_engine. The includer provides Python_EXECUTABLE, with NumPy.

set(ENGINE_DIR ${CMAKE_CURRENT_LIST_DIR})
get_filename_component(ENGINE_ROOT ${ENGINE_DIR}/../../../.. ABSOLUTE)
find_package(Threads REQUIRED)

set(GENERATED_DIR ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(DECLARED contract gates simulators)
list(TRANSFORM DECLARED REPLACE "(.+)" "${ENGINE_ROOT}/../mlir/ketjit_mlir/\\1.py")
add_custom_command(
  OUTPUT ${GENERATED_DIR}/gate_table.cpp ${GENERATED_DIR}/contract.hpp
  COMMAND ${Python_EXECUTABLE} ${ENGINE_ROOT}/generate.py ${GENERATED_DIR}
  DEPENDS ${ENGINE_ROOT}/generate.py ${DECLARED}
  VERBATIM)
add_custom_target(ketjit_generated DEPENDS ${GENERATED_DIR}/contract.hpp)
# It runs once, and optimising it is slow.
set_source_files_properties(${GENERATED_DIR}/gate_table.cpp PROPERTIES COMPILE_OPTIONS -O0)

function(ketjit_engine_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC ${ENGINE_ROOT}/src ${GENERATED_DIR})
  target_compile_options(${target} PRIVATE -O2 -Wall -Wextra)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
                                             CXX_VISIBILITY_PRESET hidden)
endfunction()

# Compiles the sources of each folder as one, which halves the time. So no two files of a folder can
# give one name to different things. A file with options of its own stays apart.
function(ketjit_unite_folders target)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

# The kernels for one width of vector, with the compiler flags that follow. They are optimised in
# every build type: see simd/vector.hpp.
function(ketjit_add_kernels name symbol bytes)
  add_library(ketjit_${name} OBJECT ${ENGINE_DIR}/simd/instruction_set.cpp)
  ketjit_engine_target(ketjit_${name})
  target_compile_definitions(ketjit_${name} PRIVATE KETJIT_NAME="${name}" KETJIT_SYMBOL=${symbol}
                                                    KETJIT_VECTOR_BYTES=${bytes})
  target_compile_options(ketjit_${name} PRIVATE -ffp-contract=fast -fno-strict-aliasing -Wno-psabi
                                                ${ARGN})
endfunction()

set(ENGINE_SOURCES
    backend evaluate marginal memory pauli_sum plan readouts simulation state threads tile_runner wide
    evolution/chebyshev evolution/evolution evolution/extrapolation evolution/generator
    planner/encode planner/fuse planner/lower planner/planner planner/shapes planner/terms
    planner/tile)
list(TRANSFORM ENGINE_SOURCES REPLACE "(.+)" "${ENGINE_DIR}/\\1.cpp")
add_library(ketjit_engine STATIC ${ENGINE_SOURCES} ${GENERATED_DIR}/gate_table.cpp)
add_dependencies(ketjit_engine ketjit_generated)
ketjit_engine_target(ketjit_engine)
ketjit_unite_folders(ketjit_engine)
target_link_libraries(ketjit_engine PUBLIC Threads::Threads)

ketjit_add_kernels(baseline kBaseline 16)
target_sources(ketjit_engine PRIVATE $<TARGET_OBJECTS:ketjit_baseline>)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(ENGINE_AVX2 -mavx2 -mfma -mbmi)
  ketjit_add_kernels(avx2 kAvx2 32 ${ENGINE_AVX2})
  ketjit_add_kernels(avx512 kAvx512 64 ${ENGINE_AVX2} -mavx512f -mavx512dq)
  target_sources(ketjit_engine PRIVATE $<TARGET_OBJECTS:ketjit_avx2> $<TARGET_OBJECTS:ketjit_avx512>)
  target_compile_definitions(ketjit_engine PRIVATE KETJIT_X86_KERNELS)
endif()
