# The API reference, which Doxygen makes from the public headers.

find_package(Doxygen REQUIRED)
set(reference ${PROJECT_BINARY_DIR}/reference)
file(GLOB_RECURSE inputs CONFIGURE_DEPENDS include/*.h tools/reference/*)
add_custom_command(OUTPUT ${reference}/index.html
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${reference}  # Or the pages of removed classes would stay.
  COMMAND ${PROJECT_SOURCE_DIR}/tools/reference/generate ${reference} ${PROJECT_VERSION}
  DEPENDS ${inputs} VERBATIM)
add_custom_target(inlog_reference ALL DEPENDS ${reference}/index.html)
install(DIRECTORY ${reference} TYPE DOC)
