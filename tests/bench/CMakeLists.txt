# Only these files see the load generator's headers.
set(units figures_test.cc trial_test.cc)
target_sources(inlog_tests PRIVATE
  ${units} compare_test.cc page_test.cc program_test.cc workload_file_test.cc)
add_dependencies(inlog_tests inlog_load_generator)
target_link_libraries(inlog_tests PRIVATE $<LINK_ONLY:inlog_load>)
set_source_files_properties(${units} TARGET_DIRECTORY inlog_tests
  PROPERTIES INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/tools")
set_source_files_properties(workload_file_test.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES COMPILE_DEFINITIONS INLOG_BENCH_MANUAL="${PROJECT_SOURCE_DIR}/docs/benchmarking.md")
