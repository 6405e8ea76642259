# The libFuzzer targets. scripts/fuzz builds them with clang and the sanitizers.
set(src ${PROJECT_SOURCE_DIR}/src)

function(uctool_fuzzer name)
  add_executable(fuzz_${name} ${name}.cc ${ARGN})
  target_include_directories(fuzz_${name} PRIVATE ${src})
  target_link_libraries(fuzz_${name} PRIVATE fmt::fmt)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

uctool_fuzzer(values ${src}/cli/values.cc ${src}/transport/core/units.cc ${src}/transport/core/settings.cc
              ${src}/transport/core/suggest.cc)
uctool_fuzzer(tcp_frames)
uctool_fuzzer(ud_packets ${src}/transport/verbs/ud/channel.cc)
target_compile_options(fuzz_tcp_frames PRIVATE -O1)
target_compile_options(fuzz_ud_packets PRIVATE -O1)

uctool_fuzzer(control confinement.cc)
target_link_options(fuzz_control PRIVATE -Wl,--wrap=mmap,--wrap=fork)
target_link_libraries(fuzz_control PRIVATE uctool_bench)

# That takes most of the product, and parsing these headers is most of the cost of compiling it.
target_precompile_headers(uctool_transport PRIVATE
  <chrono> <filesystem> <fstream> <functional> <map> <memory> <thread> <fmt/format.h> <nlohmann/json.hpp>)
foreach(target uctool_session uctool_bench)
  target_precompile_headers(${target} REUSE_FROM uctool_transport)
endforeach()
