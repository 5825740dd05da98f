file(GLOB sources CONFIGURE_DEPENDS *.cc)
inlog_add_on(text ${sources})
target_link_libraries(inlog_text PRIVATE
  simdjson::simdjson ${inlog_csv} $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
