target_sources(inlog_tests PRIVATE
  attached_test.cc consuming_test.cc crashes_test.cc delays_test.cc transactions_test.cc)
