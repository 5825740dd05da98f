file(GLOB sources CONFIGURE_DEPENDS *.cc)
target_sources(inlog PRIVATE ${sources})
target_link_libraries(inlog PRIVATE absl::btree absl::flat_hash_set)
