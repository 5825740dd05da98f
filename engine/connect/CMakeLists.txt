file(GLOB sources CONFIGURE_DEPENDS *.cc)
target_sources(inlog PRIVATE ${sources})
