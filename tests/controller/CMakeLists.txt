target_sources(inlog_tests PRIVATE lost_disks_test.cc replication_test.cc)
