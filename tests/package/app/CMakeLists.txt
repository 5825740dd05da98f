# A project that uses inlog. It sets no flags, so any that it gets have leaked.
cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES CXX)
enable_testing()

if(INLOG_URL)
  include(FetchContent)
  FetchContent_Declare(inlog GIT_REPOSITORY ${INLOG_URL} GIT_TAG main)
  FetchContent_MakeAvailable(inlog)
else()
  find_package(inlog 0.1 REQUIRED)
endif()

add_executable(app app.cc)
target_link_libraries(app PRIVATE inlog::inlog)

add_executable(simulated simulated.cc)
target_link_libraries(simulated PRIVATE inlog::testing)

add_executable(connected connected.cc)
target_link_libraries(connected PRIVATE inlog::connect_file inlog::connect_sqlite inlog::testing)
