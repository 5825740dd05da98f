# libinlog.so: the objects of the engine and of every add-on, with only the public API exported.
# The add-ons call the engine's internals, so they cannot be libraries beside it. For the same
# reason, our own programs and tests always link the static libraries.

set(parts inlog inlog_text)
foreach(name IN LISTS inlog_add_ons)
  list(APPEND parts inlog_${name})
endforeach()

add_library(inlog_shared SHARED)
foreach(part IN LISTS parts)
  target_sources(inlog_shared PRIVATE $<TARGET_OBJECTS:${part}>)
  list(APPEND archives $<TARGET_FILE:${part}>)
endforeach()
target_link_libraries(inlog_shared PUBLIC ${inlog_public_libraries} PRIVATE ${parts})
target_compile_features(inlog_shared PUBLIC cxx_std_20)

set(version_script ${PROJECT_BINARY_DIR}/libinlog.map)
add_custom_command(OUTPUT ${version_script}
  COMMAND ${CMAKE_CURRENT_LIST_DIR}/exported-symbols ${CMAKE_NM} ${PROJECT_SOURCE_DIR}/include
          ${archives} > ${version_script}
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/exported-symbols ${parts} VERBATIM)
target_sources(inlog_shared PRIVATE ${version_script})
target_link_options(inlog_shared PRIVATE
  LINKER:--version-script=${version_script} LINKER:--no-undefined LINKER:-Bsymbolic-functions)

# As for the CMake package, another minor version is another interface.
set_target_properties(inlog_shared PROPERTIES
  OUTPUT_NAME inlog EXPORT_NAME inlog LINKER_LANGUAGE CXX LINK_DEPENDS ${version_script}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  EXCLUDE_FROM_ALL $<NOT:$<BOOL:${INLOG_SHARED}>>)

# So that a project names the same targets, whichever kind of library is installed.
foreach(name IN LISTS inlog_add_ons)
  add_library(inlog_shared_${name} INTERFACE)
  target_link_libraries(inlog_shared_${name} INTERFACE inlog_shared)
  set_target_properties(inlog_shared_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()
