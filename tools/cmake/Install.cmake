# The programs, the headers, the libraries, the manual and the package for find_package(inlog).

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/inlog)

install(TARGETS inlog_cli inlog_load_generator)
install(TARGETS inlog inlog_testing EXPORT inlog INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET inlog_kafka)
  install(TARGETS inlog_kafka EXPORT inlog_kafka)
  install(EXPORT inlog_kafka NAMESPACE inlog:: FILE inlogKafkaTargets.cmake DESTINATION ${package_dir})
endif()
install(TARGETS inlog_text inlog_connect_file EXPORT inlog_file)
install(EXPORT inlog_file NAMESPACE inlog:: FILE inlogFileTargets.cmake DESTINATION ${package_dir})
install(TARGETS inlog_connect_sqlite EXPORT inlog_sqlite)
install(EXPORT inlog_sqlite NAMESPACE inlog:: FILE inlogSqliteTargets.cmake DESTINATION ${package_dir})
install(DIRECTORY include/inlog TYPE INCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(EXPORT inlog NAMESPACE inlog:: FILE inlogTargets.cmake DESTINATION ${package_dir})

write_basic_package_version_file(inlogConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES tools/cmake/inlogConfig.cmake ${PROJECT_BINARY_DIR}/inlogConfigVersion.cmake
        DESTINATION ${package_dir})
