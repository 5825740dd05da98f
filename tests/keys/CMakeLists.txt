target_sources(inlog_tests PRIVATE
  event_store_test.cc key_conditions_test.cc key_files_test.cc key_recovery_test.cc read_key_test.cc)
