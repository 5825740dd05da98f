file(GLOB sources CONFIGURE_DEPENDS file/*.cc)
inlog_add_on(connect_file ${sources})
target_link_libraries(inlog_connect_file PRIVATE
  inlog::text PkgConfig::inlog_isal $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

if(SQLite3_FOUND)
  file(GLOB sources CONFIGURE_DEPENDS sqlite/*.cc)
  inlog_add_on(connect_sqlite ${sources})
  target_link_libraries(inlog_connect_sqlite PRIVATE inlog::text simdjson::simdjson SQLite::SQLite3)
endif()
