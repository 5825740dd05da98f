target_sources(inlog_tests PRIVATE
  backends.cc
  bounded_call_test.cc
  disk_contract_test.cc
  held_writes_test.cc
  scheduler_contract_test.cc
  store_contract_test.cc
  store_damage_test.cc
)
