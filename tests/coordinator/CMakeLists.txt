target_sources(inlog_tests PRIVATE assignors_test.cc group_test.cc hazards_test.cc protocols_test.cc)
