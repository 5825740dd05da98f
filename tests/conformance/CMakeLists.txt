target_sources(inlog_tests PRIVATE
  admin_test.cc connect_test.cc consuming_test.cc embedding_test.cc fixture.cc groups_test.cc
  joining_test.cc mirror_test.cc producing_test.cc
  streams_operations_test.cc streams_oracle_test.cc streams_queries_test.cc streams_test.cc
  transactions_test.cc)
set_source_files_properties(streams_oracle_test.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES COMPILE_DEFINITIONS RECORDED_ORACLE="${CMAKE_CURRENT_SOURCE_DIR}/streams_oracle.txt")
set_source_files_properties(streams_queries_test.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES COMPILE_DEFINITIONS RECORDED_QUERIES="${CMAKE_CURRENT_SOURCE_DIR}/streams_queries.txt")
target_sources(inlog_tests PRIVATE share_rules_test.cc)
set_source_files_properties(share_rules_test.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES COMPILE_DEFINITIONS SHARE_RULES="${CMAKE_CURRENT_SOURCE_DIR}/share_rules.txt")
if(TARGET inlog::kafka)
  target_sources(inlog_tests PRIVATE
    connector_test.cc lost_answers_test.cc on_kafka_test.cc outage_test.cc relay.cc)
  set_source_files_properties(outage_test.cc TARGET_DIRECTORY inlog_tests
    PROPERTIES COMPILE_DEFINITIONS NODE_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/node")
  target_link_libraries(inlog_tests PRIVATE inlog::kafka)
  set_source_files_properties(fixture.cc TARGET_DIRECTORY inlog_tests
    PROPERTIES COMPILE_DEFINITIONS INLOG_HAS_KAFKA)
endif()
