target_sources(inlog_tests PRIVATE codec_test.cc format_test.cc samples_test.cc serde_test.cc)
find_package(nlohmann_json CONFIG REQUIRED)
target_link_libraries(inlog_tests PRIVATE nlohmann_json::nlohmann_json)
