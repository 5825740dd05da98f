target_sources(inlog_tests PRIVATE
  brokers_test.cc
  consume_test.cc
  process.cc
  produce_test.cc
  streams_test.cc
  topics_test.cc
)
add_dependencies(inlog_tests inlog_cli)
set_source_files_properties(process.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES COMPILE_DEFINITIONS INLOG_PROGRAM="$<TARGET_FILE:inlog_cli>")
