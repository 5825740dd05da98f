file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cc)
inlog_add_on(testing ${sources})
target_link_libraries(inlog_testing PRIVATE PkgConfig::inlog_isal Threads::Threads)
