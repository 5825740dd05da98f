set(examples ${PROJECT_SOURCE_DIR}/docs/examples)
add_executable(word_count ${examples}/word_count.cc)
target_link_libraries(word_count PRIVATE inlog::inlog)
inlog_strict(word_count)

target_sources(inlog_tests PRIVATE
  ${examples}/entity_updates_test.cc
  admin_test.cc
  application_test.cc
  dead_letters_test.cc
  batch.cc
  drawn_query.cc
  event_time_property_test.cc
  event_time_test.cc
  failures_test.cc
  fixture.cc
  hard_cases_test.cc
  local_store_test.cc
  lookup_order_test.cc
  nexmark_test.cc
  operators_test.cc
  query_test.cc
  restoring_test.cc
  state_store_test.cc
  topology_test.cc
  upgrade_in_flight_test.cc
  upgrade_test.cc
  word_count_test.cc
)
add_dependencies(inlog_tests word_count)
set_source_files_properties(word_count_test.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES COMPILE_DEFINITIONS WORD_COUNT_PROGRAM="$<TARGET_FILE:word_count>")
target_link_libraries(inlog_tests PRIVATE inlog_nexmark)
