find_package(CLI11 CONFIG REQUIRED)
find_package(RapidJSON CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)
pkg_check_modules(inlog_edit REQUIRED IMPORTED_TARGET libedit)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(inlog_cli ${sources})
inlog_strict(inlog_cli)
set_target_properties(inlog_cli PROPERTIES
  OUTPUT_NAME inlog RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(inlog_cli PRIVATE ..)
target_include_directories(inlog_cli SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIRS})
target_link_libraries(inlog_cli PRIVATE
  inlog::inlog absl::str_format absl::strings CLI11::CLI11 PkgConfig::inlog_edit simdjson::simdjson)
if(TARGET inlog::kafka)
  target_link_libraries(inlog_cli PRIVATE inlog::kafka)
  set_source_files_properties(target.cc PROPERTIES COMPILE_DEFINITIONS INLOG_HAS_KAFKA)
endif()
add_subdirectory(report)

# CLI11 is slow to optimize, and runs once.
set_source_files_properties(parser.cc PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS INLOG_VERSION="${PROJECT_VERSION}")
