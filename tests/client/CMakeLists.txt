target_sources(inlog_tests PRIVATE
  consumer_test.cc memory_test.cc producer_test.cc shared_sync_test.cc topics_test.cc)
