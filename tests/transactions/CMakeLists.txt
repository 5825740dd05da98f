target_sources(inlog_tests PRIVATE disk_test.cc failover_test.cc faults_test.cc transactions_test.cc)
