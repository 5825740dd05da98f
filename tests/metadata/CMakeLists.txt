target_sources(inlog_tests PRIVATE directory_test.cc)
