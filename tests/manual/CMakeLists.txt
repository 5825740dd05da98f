# Runs the manual's snippets and commands. docs/development.md says how to cover a new one.

# The other tests give the sanitizers the same calls.
if(CMAKE_CXX_FLAGS_DEBUG MATCHES -fsanitize)
  return()
endif()

# The blocks are written now, and not by the build, because the linter only configures.
file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(APPEND pages ${PROJECT_SOURCE_DIR}/README.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS extract ${pages})
set(blocks ${CMAKE_CURRENT_BINARY_DIR}/blocks)
execute_process(COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/extract ${blocks} ${pages} COMMAND_ERROR_IS_FATAL ANY)

find_package(Boost 1.74 CONFIG REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
set(examples ${PROJECT_SOURCE_DIR}/docs/examples)
add_executable(inlog_manual_tests ${sources}
  ../cli/process.cc ../support/temp_directory.cc ${examples}/librdkafka/mailer.cc)
add_dependencies(inlog_manual_tests inlog_cli inlog_load_generator inlog_rdkafka_shared)
target_include_directories(inlog_manual_tests PRIVATE .. ${blocks} ${examples})
# The drop-in's objects take precedence over the real librdkafka, so no snippet reaches a network.
target_link_libraries(inlog_manual_tests PRIVATE
  inlog_rdkafka_objects inlog::rdkafka inlog::kafka inlog::connect_file
  absl::str_format absl::strings Boost::headers nlohmann_json::nlohmann_json PkgConfig::inlog_re2
  SQLite::SQLite3 GTest::gmock_main)
target_compile_definitions(inlog_manual_tests PRIVATE
  INLOG_PROGRAM="$<TARGET_FILE:inlog_cli>" INLOG_DROP_IN="$<TARGET_FILE_DIR:inlog_rdkafka_shared>"
  INLOG_BLOCKS="${blocks}" INLOG_EXAMPLES="${examples}")
# A snippet names what it does not use, to show it to the reader.
target_compile_options(inlog_manual_tests PRIVATE
  -O0 -g1 -Wall -Wextra -Wno-missing-field-initializers -Wno-unused-parameter -Wno-unused-variable
  $<$<BOOL:${INLOG_WERROR}>:-Werror>)

add_test(NAME manual_blocks COMMAND inlog_manual_tests --gtest_brief=1)
add_test(NAME manual_coverage COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/coverage_test
  ${blocks} $<TARGET_FILE_DIR:inlog_cli> ${pages})
set_tests_properties(manual_blocks manual_coverage PROPERTIES LABELS tooling TIMEOUT 600)
