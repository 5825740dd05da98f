target_sources(inlog_tests PRIVATE 
  failures_test.cc handlers_test.cc listener_test.cc lost_tail_test.cc sharing_test.cc)
