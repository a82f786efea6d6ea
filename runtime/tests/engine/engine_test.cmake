# Defines the program engine_test, given the target ketjit_engine.

# The code of AVX-512 in instructions that every machine has.
ketjit_add_kernels(wide kWide 64)

add_executable(engine_test ${CMAKE_CURRENT_LIST_DIR}/engine_test.cpp $<TARGET_OBJECTS:ketjit_wide>)
ketjit_engine_target(engine_test)
target_link_libraries(engine_test PRIVATE ketjit_engine)
