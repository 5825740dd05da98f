target_sources(inlog_tests PRIVATE mirror_test.cc)
