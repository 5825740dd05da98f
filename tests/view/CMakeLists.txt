target_sources(inlog_tests PRIVATE read_only_test.cc)
