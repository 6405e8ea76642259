# uctool itself, with faults.cc spliced into the calls between its libraries.
add_executable(faulty_uctool faults.cc)
target_link_libraries(faulty_uctool PRIVATE uctool_main fmt::fmt)
set_source_files_properties(faults.cc PROPERTIES COMPILE_OPTIONS "-O1;-falign-functions=2")

# Each `#define ..._SYMBOL "name"` in faults.cc names a function to wrap.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS faults.cc)
file(READ faults.cc text)
string(REGEX MATCHALL "\"_ZN6uctool[A-Za-z0-9_]+\"" symbols "${text}")
foreach(symbol ${symbols})
  string(REPLACE "\"" "" symbol ${symbol})
  target_link_options(faulty_uctool PRIVATE -Wl,--wrap=${symbol})
endforeach()
