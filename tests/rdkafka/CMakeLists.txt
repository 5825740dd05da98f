# A program of its own, because inlog_tests links the real librdkafka.
file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
set(example ${PROJECT_SOURCE_DIR}/docs/examples/librdkafka)
add_executable(inlog_rdkafka_tests ${sources} fixture.cc ../cli/process.cc ../support/temp_directory.cc
  ${example}/mailer.cc ${example}/mailer_test.cc)
target_include_directories(inlog_rdkafka_tests PRIVATE .. ${PROJECT_SOURCE_DIR}/engine)
target_link_libraries(inlog_rdkafka_tests PRIVATE
  inlog::rdkafka absl::str_format absl::strings nlohmann_json::nlohmann_json GTest::gmock_main)
target_compile_options(inlog_rdkafka_tests PRIVATE
  -O0 -g1 -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${INLOG_WERROR}>:-Werror>)

# For the tests of `inlog run`.
add_dependencies(inlog_rdkafka_tests inlog_cli inlog_rdkafka_shared)
set_property(SOURCE ../cli/process.cc run_test.cc PROPERTY COMPILE_DEFINITIONS
  INLOG_PROGRAM="$<TARGET_FILE:inlog_cli>"
  INLOG_BINDIR="${CMAKE_INSTALL_BINDIR}" INLOG_LIBDIR="${CMAKE_INSTALL_LIBDIR}")

add_test(NAME rdkafka COMMAND inlog_rdkafka_tests --gtest_brief=1)
set_tests_properties(rdkafka PROPERTIES TIMEOUT 900)

add_test(NAME rdkafka_exports COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:inlog_rdkafka_shared>
  -DHEADERS=${INLOG_RDKAFKA_HEADERS} -DCOMPILER=${CMAKE_CXX_COMPILER} -DNM=${CMAKE_NM}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)
