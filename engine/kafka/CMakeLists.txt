file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(inlog_kafka STATIC ${sources})
add_library(inlog::kafka ALIAS inlog_kafka)
inlog_strict(inlog_kafka)
set_target_properties(inlog_kafka PROPERTIES EXPORT_NAME kafka POSITION_INDEPENDENT_CODE ON)
target_include_directories(inlog_kafka PRIVATE ${PROJECT_SOURCE_DIR}/engine)
target_link_libraries(inlog_kafka
  PUBLIC inlog::inlog
  PRIVATE absl::cleanup absl::str_format absl::strings PkgConfig::inlog_rdkafka)
