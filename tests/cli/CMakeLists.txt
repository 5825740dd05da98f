file(GLOB sources CONFIGURE_DEPENDS *.cc)
target_sources(inlog_tests PRIVATE ${sources})
add_dependencies(inlog_tests inlog_cli)
set_source_files_properties(process.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES COMPILE_DEFINITIONS INLOG_PROGRAM="$<TARGET_FILE:inlog_cli>")
set_source_files_properties(tutorial_test.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES COMPILE_DEFINITIONS INLOG_TUTORIAL="${PROJECT_SOURCE_DIR}/docs/tutorial.md")
set_source_files_properties(properties_test.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/tools)
