# A program of its own, so that the ThreadSanitizer build compiles little but the library.
add_executable(inlog_stress
  callbacks_test.cc connect_test.cc drawn_queries_test.cc features_test.cc handover_test.cc keys_test.cc
  rdkafka_test.cc stress_test.cc
  ../streams/batch.cc ../streams/drawn_query.cc
  ../support/temp_directory.cc ${PROJECT_SOURCE_DIR}/engine/testing/journal_store.cc
  ${PROJECT_SOURCE_DIR}/engine/testing/read_topic.cc)
inlog_strict(inlog_stress)
target_include_directories(inlog_stress PRIVATE .. ${PROJECT_SOURCE_DIR}/engine)
target_link_libraries(inlog_stress PRIVATE
  inlog::inlog inlog_rdkafka_objects absl::str_format absl::strings PkgConfig::inlog_isal GTest::gmock_main)

add_test(NAME stress COMMAND inlog_stress --gtest_brief=1)
set_tests_properties(stress PROPERTIES TIMEOUT 900)
