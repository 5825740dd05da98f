# The suite in bench/ uses this too.
add_library(inlog_holder_process STATIC holder_process.cc)
inlog_strict(inlog_holder_process)
target_include_directories(inlog_holder_process PUBLIC ..)
target_link_libraries(inlog_holder_process PUBLIC inlog::inlog)

# The load generator `inlog-bench`. The tests link the library.
add_library(inlog_load STATIC
  clients.cc compare.cc comparison.cc comparison_json.cc console_watcher.cc flag_values.cc
  group_reader.cc histogram.cc kafka_properties.cc key_reader.cc key_source.cc machine.cc
  measurement.cc monitor.cc page.cc plan.cc rate_search.cc reader.cc record_source.cc repeats.cc
  result.cc result_file.cc result_json.cc result_text.cc run.cc scratch_topics.cc selection.cc
  share_reader.cc site.cc trial.cc workload_checks.cc workload_file.cc workload_flags.cc writer.cc)
inlog_strict(inlog_load)
target_link_libraries(inlog_load
  PUBLIC inlog_console PRIVATE inlog_holder_process absl::cleanup Threads::Threads)
set_source_files_properties(site.cc PROPERTIES COMPILE_DEFINITIONS INLOG_VERSION="${PROJECT_VERSION}")
inlog_embed_page(inlog_load ${PROJECT_SOURCE_DIR}/tools/cli/report/page.css page.css)

add_executable(inlog_load_generator main.cc)
inlog_strict(inlog_load_generator)
set_target_properties(inlog_load_generator PROPERTIES
  OUTPUT_NAME inlog-bench RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(inlog_load_generator PRIVATE inlog_load)
