# The checker links nothing, so no mistake of the engine's can be in it too.
add_executable(inlog_soak_checker checker/checker.cc checker/main.cc)
inlog_strict(inlog_soak_checker)

add_executable(inlog_soak
  connectors.cc main.cc operators.cc readers.cc worker.cc writers.cc)
inlog_strict(inlog_soak)
target_include_directories(inlog_soak PRIVATE .. ${PROJECT_SOURCE_DIR}/engine)
target_compile_definitions(inlog_soak PRIVATE INLOG_CHECKER="$<TARGET_FILE:inlog_soak_checker>")
target_link_libraries(inlog_soak PRIVATE
  inlog::inlog inlog::connect_file inlog::connect_sqlite SQLite::SQLite3
  absl::flags absl::flags_parse absl::str_format absl::strings)
add_dependencies(inlog_soak inlog_soak_checker)

add_test(NAME soak COMMAND inlog_soak --time=8s)
add_test(NAME soak_checker
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/checker/test $<TARGET_FILE:inlog_soak_checker>)
set_tests_properties(soak soak_checker PROPERTIES LABELS soak TIMEOUT 600)
