# The examples of docs/examples/.
set(examples ${PROJECT_SOURCE_DIR}/docs/examples)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(SQLite3 REQUIRED)

add_library(shop STATIC
  ${examples}/orders/bookkeeper.cc
  ${examples}/orders/database.cc
  ${examples}/orders/notifications.cc
  ${examples}/orders/orders.cc
)
target_link_libraries(shop PUBLIC inlog::inlog PRIVATE nlohmann_json::nlohmann_json SQLite::SQLite3)
add_executable(orders ${examples}/orders/main.cc)
target_link_libraries(orders PRIVATE shop)
foreach(target shop orders)
  inlog_strict(${target})
  target_compile_options(${target} PRIVATE -O0 -g1)
endforeach()

target_sources(inlog_tests PRIVATE
  ${examples}/account_test.cc
  ${examples}/event_loop_test.cc
  ${examples}/jobs_test.cc
  ${examples}/orders/orders_test.cc
)
target_link_libraries(inlog_tests PRIVATE shop)
add_dependencies(inlog_tests orders)
set_source_files_properties(${examples}/orders/orders_test.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES COMPILE_DEFINITIONS ORDERS_PROGRAM="$<TARGET_FILE:orders>")

find_package(Boost 1.74 CONFIG REQUIRED)
add_executable(asio_relay ${examples}/asio_relay.cc)
target_link_libraries(asio_relay PRIVATE inlog::inlog Boost::headers Threads::Threads)
inlog_strict(asio_relay)
target_compile_options(asio_relay PRIVATE -O0 -g1)
add_test(NAME asio_relay COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/asio_relay_test
  $<TARGET_FILE:asio_relay> $<TARGET_FILE:inlog_cli>)
set_tests_properties(asio_relay PROPERTIES TIMEOUT 120)

# tools/conformance runs it.
if(TARGET inlog::kafka)
  add_executable(gateway ${examples}/gateway.cc)
  target_link_libraries(gateway PRIVATE inlog::kafka)
  inlog_strict(gateway)
  target_compile_options(gateway PRIVATE -O0 -g1)
  add_dependencies(inlog_tests gateway)
endif()
