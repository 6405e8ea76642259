# The libFuzzer targets. scripts/fuzz builds them with clang and the sanitizers.
function(uctool_fuzzer name library)
  add_executable(fuzz_${name} ${name}.cc ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE ${library} fmt::fmt)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

uctool_fuzzer(values uctool_transports ${PROJECT_SOURCE_DIR}/src/cli/values.cc)
target_include_directories(fuzz_values PRIVATE ${PROJECT_SOURCE_DIR}/src)
uctool_fuzzer(tcp_frames uctool_transports)
uctool_fuzzer(ud_packets uctool_transports)
target_compile_options(fuzz_tcp_frames PRIVATE -O1)
target_compile_options(fuzz_ud_packets PRIVATE -O1)

uctool_fuzzer(control uctool_fabric confinement.cc)
target_link_libraries(fuzz_control PRIVATE uctool_conformance)
target_link_options(fuzz_control PRIVATE -Wl,--wrap=mmap,--wrap=fork)
