# Programs that do to inlog what ordinary hosts do, and the tests that run them.
add_executable(inlog_host
  program/exits.cc
  program/failing_resources.cc
  program/forks.cc
  program/host.cc
  program/shortages.cc
  program/signals.cc
)
target_link_libraries(inlog_host PRIVATE inlog::inlog inlog_holder_process absl::str_format)

add_library(inlog_plugin MODULE plugin/plugin.cc)
target_link_libraries(inlog_plugin PRIVATE inlog::inlog)
# It links neither inlog nor RocksDB, so both come and go with the plugin.
add_executable(inlog_plugin_loader plugin/loader.cc)

foreach(target inlog_host inlog_plugin inlog_plugin_loader)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_include_directories(${target} PRIVATE ..)
  target_compile_options(${target} PRIVATE
    -O0 -g1 -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${INLOG_WERROR}>:-Werror>)
  add_dependencies(inlog_tests ${target})
endforeach()

target_sources(inlog_tests PRIVATE life_cycle_test.cc)
set_property(SOURCE life_cycle_test.cc TARGET_DIRECTORY inlog_tests PROPERTY COMPILE_DEFINITIONS
  HOST_PROGRAM="$<TARGET_FILE:inlog_host>" PLUGIN="$<TARGET_FILE:inlog_plugin>"
  PLUGIN_LOADER="$<TARGET_FILE:inlog_plugin_loader>")
