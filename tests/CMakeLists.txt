find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(rapidcheck REQUIRED)

add_subdirectory(conformance)
add_subdirectory(cuda)
add_subdirectory(mlx5_model)

# Tests spin on two cores, so each has the machine to itself. Status 77 is a skip.
function(uctool_test name label)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    LABELS ${label} RUN_SERIAL ON TIMEOUT 900 SKIP_RETURN_CODE 77
    ENVIRONMENT "UCTOOL_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1;RC_PARAMS=seed=1")
endfunction()

# Suites whose names start with OnModel need the software NIC.
file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${unit_sources})
target_compile_options(unit_tests PRIVATE -O0)
target_include_directories(unit_tests PRIVATE unit)
target_link_libraries(unit_tests PRIVATE uctool_cli fmt::fmt GTest::gmock_main rapidcheck)
add_dependencies(unit_tests cuda_stand_in)  # So that a build of a few targets for the tests has it.
# These have a label of their own, since they would take many minutes under the sanitizers.
set(simulations FabricScale*:FabricBlame*)
uctool_test(simulated_fabrics simulation $<TARGET_FILE:unit_tests> --gtest_brief=1 --gtest_filter=${simulations})
uctool_test(unit unit $<TARGET_FILE:unit_tests> --gtest_brief=1 --gtest_filter=-OnModel*:${simulations})
uctool_test(unit_on_model unit ${CMAKE_CURRENT_SOURCE_DIR}/with-mlx5-model --strict-doorbell
            $<TARGET_FILE:unit_tests> --gtest_brief=1 --gtest_filter=OnModel*)

file(GLOB scripts CONFIGURE_DEPENDS e2e/test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM stem)
  string(REGEX REPLACE "^test_" "" name ${stem})
  if(name MATCHES "^guest")
    uctool_test(${name} guests ${Python3_EXECUTABLE} ${script})
  else()
    uctool_test(${name} e2e ${Python3_EXECUTABLE} ${script})
  endif()
endforeach()
