set(sources
  awaitable_test.cc call_matrix_test.cc callbacks_test.cc closing_test.cc commits_test.cc
  consumer_test.cc destructor_matrix_test.cc events_test.cc failover_test.cc json_numbers_test.cc
  latency_test.cc memory_test.cc producer_test.cc records_test.cc scene.cc shared_sync_test.cc
  threads_test.cc topic_differences_test.cc topics_test.cc)
if(CMAKE_CROSSCOMPILING)
  # It starts the test program again, which an emulated process cannot do.
  list(REMOVE_ITEM sources destructor_matrix_test.cc)
endif()
target_sources(inlog_tests PRIVATE ${sources})
