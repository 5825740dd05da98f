target_sources(inlog_tests PRIVATE
  baton_scheduler_test.cc
  brokers_test.cc
  faults_test.cc
  journal_store_test.cc
  matchers_test.cc
  memory_disk_test.cc
  simulation_test.cc
  test_cluster_test.cc
  ${PROJECT_SOURCE_DIR}/docs/examples/billing_test.cc
)
