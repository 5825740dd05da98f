target_sources(inlog_tests PRIVATE program_test.cc trial_test.cc)
add_dependencies(inlog_tests inlog_load_generator)
# Only one file sees the load generator's headers.
target_link_libraries(inlog_tests PRIVATE $<LINK_ONLY:inlog_load>)
set_source_files_properties(trial_test.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/tools)
