# One binary holds every test. Each folder adds its files with target_sources(inlog_tests ...).

find_package(GTest CONFIG REQUIRED)

add_executable(inlog_tests)
target_include_directories(inlog_tests PRIVATE . ${PROJECT_SOURCE_DIR}/engine)
target_link_libraries(inlog_tests PRIVATE
  inlog::inlog $<TARGET_NAME_IF_EXISTS:inlog::testing>
  absl::cleanup absl::cord absl::flat_hash_map absl::str_format absl::strings
  PkgConfig::inlog_isal GTest::gmock_main Threads::Threads)

# Tests are unoptimized in every kind of build: compiling them takes longer than running them.
target_compile_options(inlog_tests PRIVATE
  -O0 -g1 -Wall -Wextra -Wno-missing-field-initializers -Wno-dangling-else $<$<BOOL:${INLOG_WERROR}>:-Werror>
  $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>) # Lets ccache see the precompiled header.

# None of our own headers, so that editing one does not rebuild this.
target_precompile_headers(inlog_tests PRIVATE
  <algorithm> <array> <atomic> <condition_variable> <deque> <filesystem> <fstream> <functional>
  <map> <memory> <mutex> <optional> <set> <span> <string> <string_view> <thread> <vector>
  <absl/functional/any_invocable.h> <absl/status/statusor.h> <absl/strings/str_cat.h>
  <absl/strings/str_format.h> <absl/time/time.h> <gmock/gmock.h> <gtest/gtest.h>)

set(INLOG_TEST_FOLDERS * CACHE STRING "The folders of tests/ to build, as a list of patterns")
list(TRANSFORM INLOG_TEST_FOLDERS APPEND /CMakeLists.txt OUTPUT_VARIABLE patterns)
file(GLOB lists CONFIGURE_DEPENDS ${patterns})
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

set(shards 4)
foreach(shard RANGE 1 ${shards})
  math(EXPR index "${shard} - 1")
  add_test(NAME shard_${shard} COMMAND inlog_tests --gtest_brief=1)
  set_tests_properties(shard_${shard} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}" TIMEOUT 1800)
endforeach()

add_test(NAME attached_conformance COMMAND inlog_tests --gtest_brief=1 --gtest_filter=Conformance*)
set_tests_properties(attached_conformance PROPERTIES ENVIRONMENT INLOG_ATTACHED=1 TIMEOUT 900)
