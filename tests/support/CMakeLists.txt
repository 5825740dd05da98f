target_sources(inlog_tests PRIVATE directory_fixture.cc engine_fixture.cc samples.cc temp_directory.cc)

# On one file alone, so that ccache can share all the others between checkouts.
set_source_files_properties(directory_fixture.cc engine_fixture.cc samples.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES COMPILE_DEFINITIONS INLOG_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
