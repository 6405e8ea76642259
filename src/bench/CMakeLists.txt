file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/bench/micro/")
add_library(uctool_bench STATIC ${sources})
# Pairing neighbouring counters into vector stores costs the timed loops more instructions than it saves.
file(GLOB loops CONFIGURE_DEPENDS bursts/*.cc workloads/mix_*.cc)
set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
target_link_libraries(uctool_bench
  PUBLIC uctool_session
  PRIVATE fmt::fmt PkgConfig::xxhash Threads::Threads)

if(BUILD_TESTING)
  add_subdirectory(micro)
endif()
