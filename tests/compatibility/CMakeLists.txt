target_sources(inlog_tests PRIVATE compatibility_test.cc)
set_source_files_properties(compatibility_test.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES COMPILE_DEFINITIONS INLOG_ARCHIVES_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

# Built only on request, and listed so that the linters know its flags.
add_executable(inlog_compatibility_generator EXCLUDE_FROM_ALL generate.cc)
target_link_libraries(inlog_compatibility_generator PRIVATE inlog::inlog)
