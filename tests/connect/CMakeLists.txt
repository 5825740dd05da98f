file(GLOB sources CONFIGURE_DEPENDS *.cc)
target_sources(inlog_tests PRIVATE ${sources})
target_link_libraries(inlog_tests PRIVATE inlog::connect_file inlog::connect_sqlite SQLite::SQLite3)
