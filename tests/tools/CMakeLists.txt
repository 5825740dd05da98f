add_test(NAME demo COMMAND ${PROJECT_SOURCE_DIR}/tools/demo)
set_tests_properties(demo PROPERTIES ENVIRONMENT INLOG=$<TARGET_FILE:inlog_cli>)

add_test(NAME layer_check
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layers_test ${PROJECT_SOURCE_DIR}/tools/linters/layers)
set_tests_properties(layer_check PROPERTIES LABELS tooling)

add_test(NAME manuals COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manuals_test
  $<TARGET_FILE_DIR:inlog_cli> ${PROJECT_BINARY_DIR}/manuals)
set_tests_properties(manuals PROPERTIES LABELS tooling TIMEOUT 120)
