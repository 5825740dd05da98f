file(GLOB sources CONFIGURE_DEPENDS *.cc)
inlog_add_on(kafka ${sources})
target_link_libraries(inlog_kafka PRIVATE PkgConfig::inlog_rdkafka)
