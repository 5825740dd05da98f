# A program of its own, so that the ThreadSanitizer build compiles little but the library.
add_executable(inlog_stress
  callbacks_test.cc features_test.cc handover_test.cc stress_test.cc
  ../support/temp_directory.cc ${PROJECT_SOURCE_DIR}/engine/testing/journal_store.cc)
inlog_strict(inlog_stress)
target_include_directories(inlog_stress PRIVATE .. ${PROJECT_SOURCE_DIR}/engine)
target_link_libraries(inlog_stress PRIVATE
  inlog::inlog absl::str_format absl::strings PkgConfig::inlog_isal GTest::gtest_main)

add_test(NAME stress COMMAND inlog_stress --gtest_brief=1)
set_tests_properties(stress PROPERTIES TIMEOUT 900)
