# The drop-in for librdkafka. It has a folder of its own, because in the system's library path it
# would take the real library's place for every program.

set(rdkafka_dir ${CMAKE_INSTALL_LIBDIR}/inlog/rdkafka)
install(TARGETS inlog_rdkafka_shared LIBRARY DESTINATION ${rdkafka_dir})
install(FILES ${PROJECT_BINARY_DIR}/rdkafka/rdkafka.pc DESTINATION ${rdkafka_dir})
# A shlibs file would tell Debian's tools that this package provides librdkafka.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS OFF)

# inlog::rdkafka is built on the static libraries, so it is installed only with them.
if(NOT INLOG_SHARED)
  install(TARGETS inlog_rdkafka EXPORT inlog_rdkafka)
  install(EXPORT inlog_rdkafka NAMESPACE inlog:: FILE inlogRdkafkaTargets.cmake DESTINATION ${package_dir})
endif()
