# Builds the examples against an installed inlog. README.md has the commands.
cmake_minimum_required(VERSION 3.25)
project(inlog_examples LANGUAGES CXX)

find_package(inlog REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(GTest CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
enable_testing()

add_executable(word_count word_count.cc)
target_link_libraries(word_count PRIVATE inlog::inlog)

add_executable(asio_relay asio_relay.cc)
target_link_libraries(asio_relay PRIVATE inlog::inlog Boost::headers Threads::Threads)

if(TARGET inlog::kafka)
  add_executable(gateway gateway.cc)
  target_link_libraries(gateway PRIVATE inlog::kafka)
endif()

add_library(shop STATIC
  orders/bookkeeper.cc orders/database.cc orders/notifications.cc orders/orders.cc)
target_link_libraries(shop PUBLIC inlog::inlog PRIVATE nlohmann_json::nlohmann_json SQLite::SQLite3)
add_executable(orders orders/main.cc)
target_link_libraries(orders PRIVATE shop)

file(GLOB tests CONFIGURE_DEPENDS *_test.cc orders/*_test.cc)
foreach(source IN LISTS tests)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE inlog::testing GTest::gmock_main nlohmann_json::nlohmann_json)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
target_link_libraries(orders_test PRIVATE shop)
target_compile_definitions(orders_test PRIVATE ORDERS_PROGRAM="$<TARGET_FILE:orders>")
add_dependencies(orders_test orders)

if(TARGET inlog::rdkafka)
  add_executable(mailer_test librdkafka/mailer.cc librdkafka/mailer_test.cc)
  target_link_libraries(mailer_test PRIVATE inlog::rdkafka GTest::gmock_main)
  add_test(NAME mailer_test COMMAND mailer_test)
endif()
