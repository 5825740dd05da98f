target_sources(inlog_tests PRIVATE log_test.cc recovery_test.cc)
