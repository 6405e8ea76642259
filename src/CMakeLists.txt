# Each room is a library, and sees the headers of only those that it uses, so that a cycle cannot build.
#
# room(NAME FOLDER... [USES LIBRARY...] [PRIVATE LIBRARY...] [COLD])
#
# A room's sources are compiled several at a time, since parsing their headers is most of the work. So two files of a room
# must not give one name to different things, even in anonymous namespaces. COLD is for code that no figure depends on,
# which compiles faster with less optimisation.
file(GLOB_RECURSE unclaimed CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
list(FILTER unclaimed EXCLUDE REGEX "^bench/micro/|^cli/main.cc$")
function(room name)
  cmake_parse_arguments(PARSE_ARGV 1 room COLD "" "USES;PRIVATE")
  set(headers ${PROJECT_BINARY_DIR}/rooms/${name})
  foreach(folder ${room_UNPARSED_ARGUMENTS})
    cmake_path(GET folder PARENT_PATH parent)
    file(MAKE_DIRECTORY ${headers}/${parent})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${headers}/${folder} SYMBOLIC)
  endforeach()
  list(JOIN room_UNPARSED_ARGUMENTS "|" folders)
  set(sources ${unclaimed})
  list(FILTER sources INCLUDE REGEX "^(${folders})/")
  list(REMOVE_ITEM unclaimed ${sources})
  set(unclaimed ${unclaimed} PARENT_SCOPE)

  add_library(uctool_${name} STATIC ${sources})
  target_include_directories(uctool_${name} PUBLIC ${headers})
  target_link_libraries(uctool_${name} PUBLIC ${room_USES} PRIVATE fmt::fmt Threads::Threads ${room_PRIVATE})
  set_target_properties(uctool_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 32)
  if(room_COLD)
    target_compile_options(uctool_${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
endfunction()

room(base base)
room(memory transport/memory USES uctool_base PRIVATE ${CMAKE_DL_LIBS})
room(core transport/core transport/protocol transport/loops USES uctool_memory)
room(transports transport USES uctool_core PkgConfig::verbs)
room(diagnose diagnose USES uctool_transports COLD)
room(session session USES uctool_diagnose nlohmann_json::nlohmann_json PRIVATE OpenSSL::SSL PkgConfig::hwloc COLD)
room(results results USES uctool_diagnose nlohmann_json::nlohmann_json PRIVATE ${csv_library} PkgConfig::rapidjson)
room(bench bench USES uctool_session uctool_results PRIVATE PkgConfig::xxhash)
room(conformance conformance USES uctool_bench COLD)
room(probe probe USES uctool_bench COLD)
room(fabric_analysis fabric/analysis USES uctool_base)
room(fabric fabric USES uctool_fabric_analysis uctool_bench COLD)
room(report report USES uctool_fabric_analysis uctool_results)
room(cli cli USES uctool_conformance uctool_probe uctool_fabric uctool_report COLD)

# The timed loops are compiled alone, so that no other code counts against the compiler's limits on inlining. Pairing
# neighbouring counters into vector stores costs them more instructions than it saves.
file(GLOB_RECURSE loops CONFIGURE_DEPENDS *_loops.cc mix_*.cc)
set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize SKIP_UNITY_BUILD_INCLUSION ON)
# Every wait runs the session's own loop.
set_source_files_properties(session/session.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
# Test programs replace these, or have the linker wrap their functions.
set_source_files_properties(transport/transports.cc session/cpu.cc transport/protocol/connection.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(base/version.cc PROPERTIES COMPILE_DEFINITIONS UCTOOL_VERSION="${PROJECT_VERSION}")

# Only PMIx's headers are needed: the library is loaded when a launcher has started the program.
pkg_check_modules(pmix pmix>=3)
if(pmix_FOUND)
  target_include_directories(uctool_session SYSTEM PRIVATE ${pmix_INCLUDE_DIRS})
  target_link_libraries(uctool_session PRIVATE ${CMAKE_DL_LIBS})
  target_compile_definitions(uctool_session PRIVATE UCTOOL_HAS_PMIX)
endif()

add_library(uctool_main OBJECT cli/main.cc)
target_link_libraries(uctool_main PUBLIC uctool_cli PRIVATE CLI11::CLI11 fmt::fmt)
target_compile_options(uctool_main PRIVATE $<$<CONFIG:Release>:-O1>)
add_executable(uctool)
target_link_libraries(uctool PRIVATE uctool_main)
set_target_properties(uctool PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(BUILD_TESTING)
  add_subdirectory(bench/micro)
endif()
