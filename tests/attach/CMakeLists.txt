target_sources(inlog_tests PRIVATE handover_test.cc opening_test.cc stuck_test.cc)
